// Draws a page's plots, and fits its tables to a narrow screen. It is plain text in the page, and needs no build.
const HOUR = 3600000, DRAWN_AT_ONCE = 8;
const touch = matchMedia("(pointer: coarse)").matches;

// The axis of a timeline counts hours since 1970 in UTC. These functions label it in market time.
function clockOf(timeZone) {
  const format = new Intl.DateTimeFormat("en-US", {
    timeZone, hourCycle: "h23", weekday: "short", day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit",
  });
  return hours => Object.fromEntries(format.formatToParts(hours * HOUR).map(part => [part.type, part.value]));
}

function ticks(clock, [from, to], width) {
  const apart = (to - from) / Math.max(width / 48, 2), step = [0.25, 0.5, 1, 2, 3, 6, 12].find(hours => hours >= apart);
  const axis = (labels, lines) => ({
    "xaxis.tickvals": labels.map(([at]) => at), "xaxis.ticktext": labels.map(([, text]) => text), "xaxis.minor.tickvals": lines,
  });
  if (step && to - from <= 4 * 24) {
    const stride = Math.min(step, 1), labels = [];
    for (let at = Math.ceil(from / stride) * stride; at < to; at += stride) {
      const wall = clock(at), hours = +wall.hour + (step < 1 ? wall.minute / 60 : 0);
      if (hours % step) continue;
      // The first label names its day too, unless midnight's is about to.
      const dated = !hours || !labels.length && 24 - hours > 1.6 * apart;
      labels.push([at, `${wall.hour}:${wall.minute}${dated ? `<br>${wall.weekday} ${wall.day} ${wall.month}` : ""}`]);
    }
    return axis(labels, labels.map(([at]) => at));
  }
  // Midnights are 23 to 25 hours apart, so each is found from the noon after the one before.
  const days = [];
  for (let at = Math.floor(from); at < to + 24; ) {
    let start = at - clock(at).hour;
    start += { "23": 1, "01": -1 }[clock(start).hour] || 0;
    days.push([start, clock(start)]);
    at = start + 36;
  }
  const every = Math.ceil(apart / 24 - 0.05), some = (all, one) => all.filter((_, index) => index % one === 0);
  if (every <= 14) {
    const named = some(days.filter(([at]) => at + 12 > from && at + 12 < to), every);
    const labels = named.map(([at, wall]) => [at + 12, `${wall.weekday}<br>${wall.day} ${wall.month}`]);
    return axis(labels, (every <= 3 ? days : named).map(([at]) => at));
  }
  const months = some(days.filter(([at, wall]) => wall.day === "1" && at >= from), Math.ceil(every / 30));
  return axis(months.map(([at, wall]) => [at, `${wall.month}<br>${wall.year}`]), months.map(([at]) => at));
}

// The lines in view set the scale. Bands widen it by half at most, so that one wide day cannot flatten a week.
function scales(plot, [from, to]) {
  const found = {};
  for (const points of plot.calcdata) {
    const trace = points[0].trace;
    if (trace.visible !== true || trace.yaxis === "y3") continue;
    const axis = found[trace.yaxis] ??= { line: [Infinity, -Infinity], band: [Infinity, -Infinity] };
    const range = axis[trace.meta === "band" ? "band" : "line"], stepped = trace.line?.shape === "hv";
    if (trace.fill === "tozeroy" || plot.layout.yaxis.rangemode === "tozero") range[0] = Math.min(range[0], 0), range[1] = Math.max(range[1], 0);
    points.forEach((point, index) => {
      const end = stepped ? points[index + 1]?.x ?? point.x : point.x;
      if (point.y === undefined || end <= from || point.x >= to) return;
      range[0] = Math.min(range[0], point.y);
      range[1] = Math.max(range[1], point.y);
    });
  }
  const changes = {};
  for (const [name, { line, band }] of Object.entries(found)) {
    if (line[0] > line[1]) continue;
    const reach = Math.max(line[1] - line[0], Math.abs(line[1]) / 2, 1) / 2;
    const low = Math.max(Math.min(band[0], line[0]), line[0] - reach), high = Math.min(Math.max(band[1], line[1]), line[1] + reach);
    const margin = (high - low || 1) / 20;
    changes[`yaxis${name.slice(1)}.range`] = [low - margin, high + margin];
  }
  return changes;
}

function makeTimeline(plot) {
  const clock = clockOf(plot.layout.meta.timezone), { minallowed: first, maxallowed: last } = plot.layout.xaxis;
  let shown = "";
  function refresh() {
    const range = plot.layout.xaxis.range, state = `${range} ${plot.clientWidth} ${plot.data.map(trace => trace.visible)}`;
    if (state === shown) return;
    shown = state;
    return Plotly.relayout(plot, { ...ticks(clock, range, plot.clientWidth - 60), ...scales(plot, range) });
  }
  plot.show = (from, to) => {
    const length = Math.min(Math.max(to - from, 2), last - first), start = Math.min(Math.max(from, first), last - length);
    return Plotly.relayout(plot, { "xaxis.range": [start, start + length] });
  };
  // A finger scrolls the page, so buttons do what a drag does with a mouse.
  const bar = Object.assign(document.createElement("div"), { className: "zoom" });
  for (const [text, label, shift, factor] of [["‹", "Earlier", -0.5, 1], ["−", "Zoom out", 0, 3], ["+", "Zoom in", 0, 1 / 3], ["›", "Later", 0.5, 1]]) {
    bar.append(Object.assign(document.createElement("button"), {
      textContent: text, title: label, ariaLabel: label,
      onclick() {
        const [from, to] = plot.layout.xaxis.range, middle = (from + to) / 2 + shift * (to - from), half = factor * (to - from) / 2;
        plot.show(middle - half, middle + half);
      },
    }));
  }
  plot.after(bar);
  plot.on("plotly_relayout", refresh).on("plotly_restyle", refresh);
  return refresh();
}

async function drawn(plot) {
  const { data, layout } = JSON.parse(plot.nextElementSibling.textContent);
  if (touch) layout.dragmode = false;
  // A browser follows each tap with a click of its own, and Plotly would take the two for a double click.
  const doubleClick = touch ? false : "reset";
  await Plotly.newPlot(plot, data, layout, { displayModeBar: false, responsive: true, showTips: false, doubleClick });
  if (layout.meta?.timezone) await makeTimeline(plot);
}

const draw = plot => plot.drawing ??= drawn(plot);

// A table that is too wide is first set closer, and then as a card for each row.
function fitTables() {
  for (const table of document.querySelectorAll("table")) {
    const overflows = () => table.offsetWidth > table.parentElement.clientWidth;
    table.classList.remove("close", "cards");
    if (overflows()) table.classList.add("close");
    if (overflows()) table.classList.add("cards");
  }
}

const plots = [...document.querySelectorAll(".plot")];
const watcher = new IntersectionObserver(seen => seen.forEach(one => one.isIntersecting && draw(one.target)), { rootMargin: "800px" });
fitTables();
const isFolded = element => element.closest("details:not([open])");
plots.forEach((plot, index) => index < DRAWN_AT_ONCE && !isFolded(plot) ? draw(plot) : watcher.observe(plot));
let width = innerWidth;
addEventListener("resize", () => width !== (width = innerWidth) && fitTables());
addEventListener("toggle", fitTables, true);

// Paper cannot be unfolded, so everything is opened for the printer, and folded again afterwards.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  folded.forEach(one => one.open = true);
  plots.forEach(draw);
  addEventListener("afterprint", () => folded.forEach(one => one.open = false), { once: true });
});

// A link to a folded part opens it.
function unfold(hash) {
  const part = document.getElementById(hash?.slice(1))?.closest("details");
  if (part) part.open = true;
}
unfold(location.hash);
addEventListener("click", event => unfold(event.target.closest("a")?.hash));

// A link to #hours=FROM,TO zooms the first plot to those hours.
addEventListener("click", async event => {
  const [, from, to] = event.target.closest("a")?.hash.match(/^#hours=(\d+),(\d+)$/) ?? [];
  if (!from) return;
  event.preventDefault();
  await draw(plots[0]);
  plots[0].show(+from, +to);
  plots[0].scrollIntoView({ block: "center" });
});
