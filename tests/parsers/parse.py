"""Prints what an engine or a router makes of command lines, by its own parser. It starts nothing.

Standard input is a JSON list of command lines, and the last line of output is a list of settings.
"""

import json
import sys


def vllm(words):
    from vllm.engine.arg_utils import AsyncEngineArgs
    from vllm.entrypoints.cli.serve import ServeSubcommand
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    parser, serve = FlexibleArgumentParser(), ServeSubcommand()
    serve.subparser_init(parser.add_subparsers(dest="subparser"))
    args = parser.parse_args(words)
    serve.validate(args)
    args.model = args.model_tag
    config = AsyncEngineArgs.from_cli_args(args).create_engine_config(headless=args.headless)
    transfer = config.kv_transfer_config
    return vars(args) | vars(config.parallel_config) | (vars(transfer) if transfer else {})


def sglang(words):
    from sglang.srt.server_args import prepare_server_args

    assert words[0] == "serve"
    return prepare_server_args(words[1:]).resolved_dict()


def vllm_router(words):
    from vllm_router.launch_router import parse_router_args

    return vars(parse_router_args(words))


def sglang_router(words):
    from sglang_router.launch_router import parse_router_args

    assert words[0] == "launch"
    return vars(parse_router_args(words[1:]))


PARSERS = {
    "vllm": vllm,
    "sglang": sglang,
    "vllm-router": vllm_router,
    "sglang-router": sglang_router,
}

if __name__ == "__main__":
    settings = [PARSERS[program](words) for program, *words in json.load(sys.stdin)]
    print()
    print(json.dumps(settings, default=str))
