// Drawing a zone, a line or a mask on a camera's image, and its YAML for the config file.

const YAML = {
  zone: (points) => `zones:\n  new zone: ${points}`,
  line: (points) => `lines:\n  new line: ${points}`,
  mask: (points) => `masks:\n  - ${points}`,
};

export function allowDrawing(section) {
  const [svg, kind, undo, copy, yaml] = ["svg", "select", ".undo", ".copy", "pre"].map((s) => section.querySelector(s));
  let points = [];

  function show() {
    const isLine = kind.value === "line";
    if (isLine) points = points.slice(-2);
    svg.querySelector("polygon").setAttribute("points", points.join(" "));
    svg.querySelector("path").setAttribute("d", points.map((point) => `M${point}h0`).join(""));
    undo.hidden = points.length === 0;
    yaml.hidden = copy.hidden = points.length < (isLine ? 2 : 3);
    yaml.textContent = YAML[kind.value](`[${points.map(([x, y]) => `[${x}, ${y}]`).join(", ")}]`);
    copy.textContent = "Copy";
  }

  svg.addEventListener("click", (event) => {
    const { left, top, width, height } = svg.getBoundingClientRect();
    const shares = [(event.clientX - left) / width, (event.clientY - top) / height];
    points.push(shares.map((share) => Number(Math.min(Math.max(share, 0), 1).toFixed(3))));
    show();
  });
  kind.addEventListener("change", () => {
    points = [];
    show();
  });
  undo.addEventListener("click", () => {
    points.pop();
    show();
  });
  copy.addEventListener("click", () => {
    getSelection().selectAllChildren(yaml);
    // navigator.clipboard is missing on a page that comes over plain HTTP from another machine.
    copy.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl-C";
  });
}
