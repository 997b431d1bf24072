"""Writes the Grafana dashboards as JSON into the folder that is named."""

import json
import sys
from pathlib import Path

import health
import layouts
import live
import results
import tuning
from grafana_foundation_sdk.cog.encoder import JSONEncoder

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
BUILDERS = {
    "results": results.build,
    "layouts": layouts.build,
    "live": live.build,
    "tuning": tuning.build,
    "operator": health.build,
}
for name, build in BUILDERS.items():
    dashboard = build().build()
    for number, panel in enumerate(dashboard.panels or [], start=1):
        panel.id_val = number
    text = json.dumps(dashboard, cls=JSONEncoder, indent=2, sort_keys=True, ensure_ascii=False)
    (folder / f"{name}.json").write_text(text + "\n", encoding="utf-8")
