// The what-if panel. It evaluates the saved model as `cargo fourier predict` does, and a test holds the two together.

/**
 * @typedef {boolean[]} Config
 * @typedef {[number, boolean]} Literal
 * @typedef {{on: number} | {not: Formula} | {all: Formula[]} | {any: Formula[]} | {at_most_one: Formula[]} | {exactly_one: Formula[]}} Formula
 * @typedef {{share: number, scale: {power: number, centre: number, unit: number}, kernel: number[], constant: number, weights: number[]}} Member
 * @typedef {{members: Member[], support: string[], limits: [number, number]}} Model
 * @typedef {{terms: {options: number[], value: number}[], range: [number, number], limits: [number, number]}} Series
 * @typedef {{bayesian: {last: Model, earlier: [number, Model][]}} | {series: Series}} Predictor
 * @typedef {{name: string, unit: string, factor: number, data: [string, number][], predictor: Predictor, exists_when: Literal[]}} Metric
 * @typedef {{options: string[][], features: {name: string, on: Formula}[], columns: string[], defaults: string, shape: {rules: Formula[]} | {rows: string[]}}} Space
 * @typedef {{space: Space, any_row: boolean, broken: Literal[][], failed: string[], metrics: Metric[]}} Study
 */

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Study} */
const study = JSON.parse(element("study").textContent ?? "");
const { space } = study;
const width = space.options.length;
const boxes = [...element("what-if").querySelectorAll("input")];

/** @param {number[]} numbers */
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** @param {string} hex @param {number} option */
const has = (hex, option) => ((Number.parseInt(hex[2 * (option >> 3) + (option & 4 ? 0 : 1)], 16) >> (option & 3)) & 1) === 1;

/** @param {string} hex @returns {Config} */
const decode = (hex) => Array.from({ length: width }, (_, option) => has(hex, option));

/** @param {string} hex @param {Config} config */
const equals = (hex, config) => config.every((on, option) => has(hex, option) === on);

/** @param {number} value @param {[number, number]} limits */
const clip = (value, [low, high]) => Math.min(Math.max(value, low), high);

/** @param {Member} member @param {string[]} support @param {Config} config */
function memberValue({ kernel, scale, constant, weights }, support, config) {
  // Each weight already holds the gain of its own point, so that is divided out of the covariance.
  const factors = config.map((on, option) => {
    const [relevance, asymmetry] = [1 / (1 + Math.exp(-kernel[option])), kernel[width + option]];
    const covariance = (/** @type {number} */ a, /** @type {number} */ b) =>
      1 + relevance * (a + asymmetry) * (b + asymmetry);
    return [-1, 1].map((sign) => covariance(on ? 1 : -1, sign) / Math.sqrt(covariance(sign, sign)));
  });
  const terms = support.map((point, index) =>
    factors.reduce((term, factor, option) => term * factor[Number(has(point, option))], weights[index]),
  );
  const raised = (constant + Math.exp(kernel[3 * width] / 2) * sum(terms)) * scale.unit + scale.centre;
  if (scale.power === 0) return Math.exp(raised);
  return scale.power === 1 ? raised : Math.max(raised * scale.power, 0) ** (1 / scale.power);
}

/** @param {Model} model @param {Config} config */
function modelValue({ members, support, limits }, config) {
  const [forward, backward] = limits[0] > 0 ? [Math.log, Math.exp] : [Number, Number];
  const parts = members.map((member) => member.share * forward(clip(memberValue(member, support, config), limits)));
  return clip(backward(sum(parts)), limits);
}

/** @param {Predictor} predictor @param {Config} config */
function predict(predictor, config) {
  if ("series" in predictor) {
    const { terms, range, limits } = predictor.series;
    const total = sum(terms.map(({ options, value }) => options.reduce((term, option) => (config[option] ? -term : term), value)));
    return clip(range[0] + ((total + 1) / 2) * (range[1] - range[0]), limits);
  }
  const last = modelValue(predictor.bayesian.last, config);
  return last + sum(predictor.bayesian.earlier.map(([share, model]) => share * (modelValue(model, config) - last)));
}

/**
 * A formula's value, or `undefined` while the options that are set do not decide it.
 * @param {Formula} formula @param {(boolean | undefined)[]} config @returns {boolean | undefined}
 */
function holds(formula, config) {
  if ("on" in formula) return config[formula.on];
  if ("not" in formula) {
    const inner = holds(formula.not, config);
    return inner === undefined ? undefined : !inner;
  }
  const [[kind, parts]] = Object.entries(formula);
  const values = parts.map((part) => holds(part, config));
  const [on, open] = [true, undefined].map((wanted) => values.filter((value) => value === wanted).length);
  const fewest = kind === "all" ? parts.length : Number(kind !== "at_most_one");
  const most = kind.endsWith("one") ? 1 : parts.length;
  if (on > most || on + open < fewest) return false;
  return on >= fewest && on + open <= most ? true : undefined;
}

/** @param {Literal[]} literals @returns {Formula} */
const allOf = (literals) => ({ all: literals.map(([option, on]) => (on ? { on: option } : { not: { on: option } })) });

/** @param {string} column @returns {Formula} */
const oneValueOf = (column) => ({
  exactly_one: space.features.filter(({ name }) => name.startsWith(`${column}=`)).map(({ on }) => on),
});

const rules = [
  ...("rules" in space.shape ? space.shape.rules : space.columns.map(oneValueOf)),
  ...study.broken.map((literals) => ({ not: allOf(literals) })),
];

/**
 * A valid configuration that has `option` as in `wanted`, and otherwise little changed.
 * @param {Config} wanted @param {number} option @returns {Config | undefined}
 */
function repair(wanted, option) {
  if ("rows" in space.shape && !study.any_row) {
    const rows = space.shape.rows.filter((row) => has(row, option) === wanted[option]);
    const distances = rows.map((row) => wanted.filter((on, other) => has(row, other) !== on).length);
    return decode(rows[distances.indexOf(distances.reduce((a, b) => Math.min(a, b)))]);
  }
  /** @type {(boolean | undefined)[]} */
  const config = wanted.map((on, other) => (other === option ? on : undefined));
  let steps = 100_000;
  /** Sets the options of a rule that the wanted values would break, and leaves the others as wanted. @returns {Config | undefined} */
  const search = () => {
    if (steps-- < 0 || rules.some((rule) => holds(rule, config) === false)) return undefined;
    const whole = config.map((on, other) => on ?? wanted[other]);
    const broken = rules.find((rule) => !holds(rule, whole));
    if (!broken) return whole;
    const next = mentioned(broken).find((other) => config[other] === undefined) ?? 0;
    for (const on of [wanted[next], !wanted[next]]) {
      config[next] = on;
      const found = search();
      if (found) return found;
    }
    config[next] = undefined;
    return undefined;
  };
  return search();
}

/** @param {Formula} formula @returns {number[]} */
function mentioned(formula) {
  if ("on" in formula) return [formula.on];
  return "not" in formula ? mentioned(formula.not) : Object.values(formula)[0].flatMap(mentioned);
}

/** @param {Metric} metric @param {Config} config */
function evaluate(metric, config) {
  const fails = study.failed.some((hex) => equals(hex, config)) || study.broken.some((literals) => holds(allOf(literals), config));
  if (fails || !holds(allOf(metric.exists_when), config)) return undefined;
  const measured = metric.data.find(([hex]) => equals(hex, config));
  return { value: measured ? measured[1] : predict(metric.predictor, config), source: measured ? "measured" : "predicted" };
}

/** @param {number} value @param {string} unit */
function quantity(value, unit) {
  const steps = unit === "ns" ? ["ns", "µs", "ms", "s"] : unit === "B" ? ["B", "kB", "MB", "GB"] : [unit];
  const step = clip(Math.floor(Math.log10(Math.abs(value)) / 3), [0, steps.length - 1]);
  return `${(value / 1000 ** step).toLocaleString("en", { maximumSignificantDigits: 3 })} ${steps[step]}`;
}

/** @param {Config} config @param {string} note */
function show(config, note) {
  for (const [option, box] of boxes.entries()) box.checked = config[option];
  element("moved").textContent = note;
  const names = space.features.filter(({ on }) => holds(on, config)).map(({ name }) => name);
  element("chosen").textContent = names.join(",") || "no features";
  element("chosen").dataset.features = JSON.stringify(names);
  const rows = study.metrics.flatMap((metric) => {
    const [result, start] = [config, decode(space.defaults)].map((each) => evaluate(metric, each));
    const [term, answer] = [document.createElement("dt"), document.createElement("dd")];
    answer.textContent = result ? quantity(result.value * metric.factor, metric.unit) : "no value for this set";
    term.textContent = result ? `${metric.name}, ${result.source}` : metric.name;
    answer.dataset.value = JSON.stringify(result?.value ?? null);
    if (result && start && start.value > 0 && "rules" in space.shape && !equals(space.defaults, config)) {
      const change = (result.value / start.value - 1).toLocaleString("en", { style: "percent", signDisplay: "exceptZero" });
      answer.append(` (${change} on the defaults)`);
    }
    return [term, answer];
  });
  element("predictions").replaceChildren(...rows);
}

for (const [option, box] of boxes.entries()) {
  box.addEventListener("change", () => {
    const wanted = boxes.map(({ checked }) => checked);
    const config = repair(wanted, option);
    const moved = (config ?? wanted).flatMap((on, other) => (on === wanted[other] ? [] : `${space.options[other][0]} ${on ? "on" : "off"}`));
    if (config) show(config, moved.length > 0 ? `The rules also turned ${moved.join(", ")}.` : "");
    else show(wanted.with(option, !wanted[option]), "No working configuration allows that.");
  });
}
element("reset").addEventListener("click", () => show(decode(space.defaults), ""));
show(decode(space.defaults), "");
