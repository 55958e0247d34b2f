"use strict";

/** An element with text or other elements in it. Text is never parsed as HTML. */
function element(name, className, ...children) {
  const node = document.createElement(name);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

const TOKENS = new RegExp(
  [
    /(?<value>%[\w.$#-]+)/,
    /(?<symbol>@(?:[\w.$-]+|"(?:[^"\\]|\\.)*"))/,
    /(?<type>\b(?:tensor|memref|vector)<(?:[^<>]|<[^<>]*>)*>)/,
    /(?<op>"?\b[a-z_]+\.[a-z_][\w.]*"?|\b(?:module|func|return|call)\b)/,
    /(?<literal>"(?:[^"\\]|\\.)*"|\b\d[\w.+-]*)/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);

/** A line of IR in colour. Where it wraps, it goes on below its own indentation. */
function highlighted(text) {
  const line = element("div", "line");
  const code = text.trimStart();
  line.style.setProperty("--indent", text.length - code.length);
  let done = 0;
  for (const match of code.matchAll(TOKENS)) {
    const kind = Object.keys(match.groups).find((name) => match.groups[name] !== undefined);
    line.append(code.slice(done, match.index), element("span", `ir-${kind}`, match[0]));
    done = match.index + match[0].length;
  }
  line.append(code.slice(done));
  return line;
}
