// The chart is one stop for Tab, and the arrows go through its columns.

const NEIGHBOURS = { ArrowLeft: "previousElementSibling", ArrowRight: "nextElementSibling" };

export default function (chart) {
  chart.addEventListener("keydown", ({ target, key }) =>
    target[NEIGHBOURS[key]]?.closest("g")?.focus(),
  );
}
