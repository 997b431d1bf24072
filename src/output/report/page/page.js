// Shows and hides what the page already holds, and computes no figure.
// Text from the sweep goes only into textContent, so it stays text.
"use strict";

/** @type {(root: ParentNode, query: string) => HTMLElement[]} */
const all = (root, query) => [...root.querySelectorAll(query)];

/** @type {(tag: string, className: string, text: string) => HTMLElement} */
const element = (tag, className, text) =>
  Object.assign(document.createElement(tag), { className, textContent: text });

/** A mark's values appear at once, and on a tap. Without this, the browser shows its title after a delay. */
function showValuesOnHover() {
  const tip = document.body.appendChild(element("div", "tip", ""));
  tip.hidden = true;
  for (const title of all(document, ".mark > title")) {
    title.parentElement.dataset.values = title.textContent;
    title.remove();
  }
  /** @type {(event: PointerEvent) => void} */
  const follow = (event) => {
    const mark = event.target.closest?.(".mark");
    tip.hidden = !mark;
    if (!mark) return;
    tip.textContent = mark.dataset.values;
    const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
    tip.style.left = `${Math.max(8, Math.min(event.clientX + 12, room))}px`;
    tip.style.top = `${Math.max(8, event.clientY - tip.offsetHeight - 12)}px`;
  };
  document.addEventListener("pointerover", follow);
  document.addEventListener("scroll", () => (tip.hidden = true));
}

/** A name in a chart's legend hides its series, and shows it again. */
function hideSeriesOnClick() {
  for (const key of all(document, ".legend [data-series]")) {
    const series = all(key.closest("figure"), `svg [data-series="${key.dataset.series}"]`);
    const button = element("button", "", "");
    button.append(...key.childNodes);
    key.append(button);
    button.setAttribute("aria-pressed", "true");
    button.addEventListener("click", () => {
      const isShown = button.getAttribute("aria-pressed") !== "true";
      button.setAttribute("aria-pressed", String(isShown));
      series.forEach((marks) => (marks.style.display = isShown ? "" : "none"));
    });
  }
}

/** The sliders choose a cell of the table of winners, whose answers are then written out. */
function followSliders() {
  const section = document.getElementById("slo");
  if (!section) return;
  const [form, command, sliders] = [all(section, "form")[0], all(section, "pre")[0], all(section, "input")];
  const show = () => {
    for (const slider of sliders) {
      const limit = slider.dataset.steps.split(" ")[slider.valueAsNumber];
      all(slider.parentElement, "output")[0].textContent = limit;
      slider.setAttribute("aria-valuetext", limit);
    }
    const [row, column = 0] = sliders.map((slider) => slider.valueAsNumber);
    const chosen = all(all(section, "tbody tr")[row], "td")[column];
    all(section, "td").forEach((cell) => cell.classList.toggle("chosen", cell === chosen));
    const answers = all(chosen, "div").map((answer) => {
      const article = element("article", answer.textContent === "–" ? "answer none" : "answer", "");
      const { about, caveats } = answer.dataset;
      article.append(element("p", "label", about), element("p", "outcome", answer.title), element("p", "note", caveats));
      return article;
    });
    document.getElementById("slo-answers").replaceChildren(...answers);
    command.textContent = `gpusweep report DIR --slo ${chosen.dataset.slo}`;
  };
  form.hidden = command.hidden = false;
  all(section, "details")[0].open = false;
  form.addEventListener("input", show);
  show();
}

showValuesOnHover();
hideSeriesOnClick();
followSliders();
