import { h, svg } from "./dom.js";
import { clock } from "./format.js";

const width = 320, height = 150, left = 52, right = 8, top = 10, bottom = 22;

/** The least of 2, 4, 6, 8, 10, 20… that holds a value, so that its half is round too. */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [2, 4, 6, 8, 10].map((step) => step * power).find((limit) => limit >= value);
}

/** Draws points of {at}, one a period, from `from` to now. Each series is {name, tone, value(point)}. */
export function chart({ title, points, series, from, period, format, bars }) {
  const start = Math.floor(from / period) * period, span = Math.ceil(Date.now() / period) * period - start;
  const most = ceiling(points.reduce((most, p) => Math.max(most, ...series.map((s) => s.value(p))), 0));
  const slot = (width - left - right) * period / span;
  const x = (at) => left + (width - left - right) * (new Date(at) - start) / span;
  const y = (value) => height - bottom - (height - top - bottom) * value / most;
  const tip = (p) => svg("title", new Date(p.at).toLocaleString(), series.map((s) => `\n${s.name}: ${format(s.value(p))}`));
  const when = (at) => span > 2 * 864e5 ? new Date(at).toLocaleDateString([], { month: "short", day: "numeric" }) : clock(at);
  // A line breaks where nothing happened.
  const line = (s) => points.map((p, i) =>
    `${i > 0 && new Date(p.at) - new Date(points[i - 1].at) <= period ? "L" : "M"}${x(p.at) + slot / 2} ${y(s.value(p))}`).join("");
  const marks = (s) => bars
    ? points.map((p) => svg("rect", { x: x(p.at) + slot * 0.15, width: Math.max(slot * 0.7, 1), y: y(s.value(p)), height: y(0) - y(s.value(p)) }, tip(p)))
    : [svg("path", { d: line(s) }), points.map((p) => svg("circle", { cx: x(p.at) + slot / 2, cy: y(s.value(p)), r: slot > 8 ? 3 : 1.5 }, tip(p)))];
  return h("figure.card.padded",
    h("figcaption.row", h("b", title), h("span", series.map((s) => h(`small.legend.${s.tone}`, s.name)))),
    svg("svg.chart", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title },
      [0, most / 2, most].map((value) => [svg("line", { x1: left, x2: width - right, y1: y(value), y2: y(value) }),
        svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, format(value))]),
      ["start", "middle", "end"].map((anchor, i) => svg("text", { x: x(start + i * span / 2), y: height - 4, "text-anchor": anchor }, when(start + i * span / 2))),
      series.map((s) => svg(`g.${s.tone}`, marks(s)))));
}

/** A bar that covers a part of its track. from and to run from 0 to 1. */
export const bar = (from, to, tone) => svg(`svg.bar.${tone}`, { "aria-hidden": "true" },
  to > from && svg("rect", { x: `${Math.min(100 * from, 99)}%`, width: `${Math.max(100 * (to - from), 1)}%`, height: "100%", rx: 3 }));
