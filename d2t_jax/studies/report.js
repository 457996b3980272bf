"use strict";
// Users' text enters the page only through append(), which makes text nodes of strings.

const PAGE_SIZE = 10;
const SYSTEMS_AT_FIRST = 6;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function searchable(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").replaceAll("_", " ").toLowerCase();
}

function markedText({ parts, missing, invented }) {
  return element(
    "div",
    "text",
    ...parts.map((part, index) => (index % 2 ? element("mark", "", part) : part)),
    ...missing.map((value) => element("span", "flag", `missing: ${value}`)),
    ...invented.map((number) => element("span", "flag", `not in the input: ${number}`)),
  );
}

function example(input, systems, shown) {
  const facts = input.facts.map(([subject, predicate, object]) =>
    element("div", "fact", subject, element("span", "faint", ` · ${predicate} · `), object),
  );
  const texts = shown.flatMap((index) => [
    element("div", "faint", systems[index]),
    markedText(input.texts[index]),
  ]);
  const references = input.references.slice(0, 3).flatMap((text) => [
    element("div", "faint", "reference"),
    element("div", "faint", text),
  ]);
  return element(
    "article",
    "",
    element("div", "", element("div", "faint", `#${input.number} ${input.category}`), ...facts),
    element("div", "texts", ...texts, ...references),
  );
}

function browse(section) {
  const part = (selector) => section.querySelector(selector);
  const { systems, inputs } = JSON.parse(part("script").textContent);
  for (const input of inputs) {
    const texts = input.texts.map((text) => text.parts.join(""));
    const all = [input.category, ...input.facts.flat(), ...input.references, ...texts];
    input.words = searchable(all.join("\n"));
  }
  const categories = [...new Set(inputs.map((input) => input.category))].filter(Boolean).sort();
  part("select").append(...categories.map((name) => new Option(name, name)));
  part("select").hidden = !categories.length;
  const boxes = systems.map((name, index) => {
    const checked = index < SYSTEMS_AT_FIRST;
    const box = Object.assign(document.createElement("input"), { type: "checkbox", checked });
    part(".systems").append(element("label", "", box, ` ${name}`));
    return box;
  });

  let first = 0;
  function show() {
    const words = searchable(part("[type=search]").value).split(/\s+/);
    const shown = [...boxes.keys()].filter((index) => boxes[index].checked);
    const isFaulty = (text) => text.missing.length || text.invented.length;
    const [category, onlyFaulty] = [part("select").value, part(".faulty").checked];
    const found = inputs.filter(
      (input) =>
        (!category || input.category === category) &&
        (!onlyFaulty || shown.some((index) => isFaulty(input.texts[index]))) &&
        words.every((word) => input.words.includes(word)),
    );
    const page = found.slice(first, first + PAGE_SIZE);
    part(".found").replaceChildren(...page.map((input) => example(input, systems, shown)));
    part("output").value = found.length
      ? `${first + 1} to ${first + page.length} of ${found.length}`
      : "No example matches";
    part(".previous").disabled = first === 0;
    part(".next").disabled = first + PAGE_SIZE >= found.length;
  }
  function turn(step) {
    first += step;
    show();
    section.scrollIntoView();
  }
  for (const kind of ["input", "change"]) {
    section.addEventListener(kind, () => {
      first = 0;
      show();
    });
  }
  part(".previous").addEventListener("click", () => turn(-PAGE_SIZE));
  part(".next").addEventListener("click", () => turn(PAGE_SIZE));
  show();
}

document.querySelectorAll(".examples").forEach(browse);
