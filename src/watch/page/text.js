// Elements and numbers. Whatever comes from the job enters the page as a text node, and only here.

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// Leaves unchanged text alone, so that it can be selected.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (number) => number.toLocaleString("en");
export const amount = (number) => short.format(number < 10 ? number.toFixed(1) : Math.round(number));
export const plural = (number, one, many) => `${count(number)} ${number === 1 ? one : many}`;
export const clock = (millis) => new Date(millis).toLocaleTimeString([], { hour12: false });

function scaled(number, units) {
  const [size, name] = units.findLast(([size]) => number >= size) ?? units[0];
  return `${amount(number / size)} ${name}`;
}

export const BYTES = [[1, "B"], [1e3, "kB"], [1e6, "MB"], [1e9, "GB"], [1e12, "TB"]];
export const SECONDS = [[1e-3, "ms"], [1, "s"], [60, "min"], [3600, "h"], [86400, "d"], [31557600, "y"]];

export const bytes = (number) => scaled(number, BYTES);
export const duration = (seconds) => scaled(seconds, SECONDS);

// Indents JSON without parsing it, since JavaScript would round its large numbers.
export function indented(json) {
  let depth = 0;
  const line = (change) => "\n" + "  ".repeat((depth += change));
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") return token + line(1);
    if (token === "}" || token === "]") return line(-1) + token;
    if (token === ",") return token + line(0);
    if (token === "\n" && depth === 0) return token;
    return token === ":" ? ": " : token.trim();
  });
}
