"use strict";
// Each kind of object gets its own panel, so that a few PDs do not vanish under thousands of MRs.

const palette = ["#2f6fde", "#e07b00", "#1d9a6c", "#9256d9", "#d6409f", "#0e9fb3", "#8a6d3b", "#778091"];
const tone = name => getComputedStyle(document.documentElement).getPropertyValue("--" + name);

// Draws a line for each mark. Labels take turns on a few rows, and one that would cover another is left out.
const markPlugin = {
  id: "marks",
  afterDatasetsDraw(chart, _, {marks, rows}) {
    const {ctx, chartArea: area, scales} = chart;
    const taken = Array(rows).fill(-Infinity);
    ctx.save();
    ctx.font = "600 12px system-ui, sans-serif";
    ctx.setLineDash([4, 3]);
    for (const mark of marks) {
      const x = Math.min(Math.max(scales.x.getPixelForValue(mark.time), area.left), area.right);
      const width = ctx.measureText(mark.text).width;
      const left = Math.max(0, Math.min(x - width / 2, chart.width - width));
      const row = taken.findIndex(right => right < left);
      const top = area.top - 4 - 15 * Math.max(row, 0);
      ctx.strokeStyle = ctx.fillStyle = tone(mark.tone);
      ctx.beginPath();
      ctx.moveTo(x, top + 3);
      ctx.lineTo(x, area.bottom);
      ctx.stroke();
      if (row < 0) continue;
      taken[row] = left + width + 10;
      ctx.fillText(mark.text, left, top);
    }
    ctx.restore();
  },
};

function drawPanel(canvas, history, series, owners, marks, rows) {
  const timeOf = i => Math.max(0, history.start + i * history.step);
  const datasets = series.map(({owner, counts}) => {
    const colour = palette[owners.indexOf(owner) % palette.length];
    return {label: owner || "unknown owner", data: counts.map((y, i) => ({x: timeOf(i), y})), stepped: true, fill: true,
            borderColor: colour, backgroundColor: colour + "1f", borderWidth: 2, pointRadius: 0};
  });
  const grid = {color: tone("rule")};
  Chart.defaults.color = tone("faint");
  new Chart(canvas, {
    type: "line",
    data: {datasets},
    plugins: [markPlugin],
    options: {
      animation: false, parsing: false, maintainAspectRatio: false,
      layout: {padding: {top: 6 + 15 * rows}},
      interaction: {mode: "index", intersect: false},
      scales: {
        x: {type: "linear", min: 0, max: timeOf(series[0].counts.length * 1.04), grid,
            ticks: {includeBounds: false, maxRotation: 0, callback: time => `${+time.toPrecision(6)} s`}},
        y: {beginAtZero: true, grace: "5%", grid, ticks: {precision: 0}},
      },
      plugins: {
        marks: {marks, rows},
        legend: {position: "bottom", labels: {boxWidth: 12}},
        tooltip: {callbacks: {title: items => `${+items[0].parsed.x.toPrecision(4)} s`}},
      },
    },
  });
}

// The kinds that findings name come first. The first two kinds that have a root cause get a wide panel.
function showHistory(section, {history, findings}) {
  const shown = findings.filter(finding => !finding.suppressed && (finding.severity !== "note" || finding.rule === "gained"));
  const owners = [...new Set([...shown, ...history.series].map(item => item.owner))];
  const kinds = new Set([...shown, ...history.series].map(item => item.resource));
  const panels = add(section, "div", "panels");
  let wideLeft = 2;
  for (const kind of kinds) {
    const series = history.series.filter(entry => entry.resource === kind);
    if (series.length === 0) continue;
    const own = shown.filter(finding => finding.resource === kind);
    const wide = own.some(finding => finding.caused_by === null) && wideLeft-- > 0;
    const marks = [
      ...history.marks.map(mark => ({...mark, tone: "ink"})),
      ...own.filter(finding => finding.moment !== null)
          .map(finding => ({time: finding.moment, text: `#${finding.id} ${finding.rule}`, tone: finding.severity})),
    ].sort((a, b) => a.time - b.time);
    const figure = add(panels, "figure", wide ? "wide" : "");
    const total = i => series.reduce((sum, entry) => sum + entry.counts[i], 0);
    const totals = series[0].counts.map((_, i) => total(i));
    const caption = add(figure, "figcaption", "", series[0].noun + "s ");
    add(caption, "span", "faint", `peak ${Math.max(...totals)}, ${totals.at(-1)} at the end`);
    const canvas = add(add(figure, "div", "plot"), "canvas");
    canvas.setAttribute("role", "img");
    canvas.setAttribute("aria-label", caption.textContent);
    drawPanel(canvas, history, series, owners, marks, Math.min(marks.length, wide ? 3 : 2));
  }
  section.hidden = panels.children.length === 0;
}
