// A date facet: how many pictures each span of years has, and the range that is chosen.

import { make, submitting, within } from "./dom.js";
import { t } from "./language.js";

// Builds the facet. `chosen` has the first and last year, either of which may be "". `choose` is called with new ones.
export function dateRange({ name, heading: field, histogram }, chosen, choose) {
  const most = Math.max(1, ...histogram.map(({ count }) => count));
  const ends = [histogram[0].first, histogram.at(-1).last];
  const bars = histogram.map(({ first, last, count }) => {
    const span = first === last ? first : t("{first} to {last}", { first: String(first), last: String(last) });
    const bar = make("div", { title: `${span}: ${t("{count} pictures", { count })}` });
    bar.style.setProperty("--height", count ? `max(2px, ${(100 * count) / most}%)` : "0px");
    return bar;
  });
  const chart = make("div", { className: "histogram", role: "img" }, ...bars);
  chart.ariaLabel = t("Pictures by year, from {first} to {last}", { first: String(ends[0]), last: String(ends[1]) });
  const inputs = [t("{field}, from", { field }), t("{field}, to", { field })].map((ariaLabel, end) => make("input", {
    type: "number", value: chosen[end], placeholder: ends[end], ariaLabel, key: `${name} end ${end}`,
  }));
  let anchor = null;

  function show(years) {
    const [from, to] = [years[0] || -Infinity, years[1] || Infinity];
    inputs.forEach((input, end) => (input.value = years[end]));
    histogram.forEach(({ first, last }, at) => bars[at].classList.toggle("out", last < from || first > to));
  }

  function binAt({ clientX }) {
    const { x, width } = chart.getBoundingClientRect();
    return histogram[within(Math.floor(((clientX - x) / width) * bars.length), 0, bars.length - 1)];
  }

  function finish() {
    const [from, to] = inputs.map(({ value }) => value);
    choose(from && to && Number(from) > Number(to) ? [to, from] : [from, to]);
  }

  chart.onpointerdown = (event) => {
    if (event.button !== 0) return;
    chart.setPointerCapture(event.pointerId);
    anchor = binAt(event);
    chart.onpointermove(event);
  };
  chart.onpointermove = (event) => {
    if (anchor) show([Math.min(anchor.first, binAt(event).first), Math.max(anchor.last, binAt(event).last)]);
  };
  chart.onpointerup = chart.onpointercancel = ({ type }) => {
    if (anchor && type === "pointerup") finish();
    else show(chosen);
    anchor = null;
  };
  show(chosen);
  return [chart, make("form", { className: "years", onsubmit: submitting(finish) },
    inputs[0], "–", inputs[1], make("button", { ariaLabel: t("Set {field}", { field }), key: `${name} set` }, t("Set")))];
}
