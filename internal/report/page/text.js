"use strict";
// Words and elements. Text reaches the page only through el and say, and so never as markup.

const $ = (id) => document.getElementById(id);
const visible = (text) => String(text).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (c) => "\\u" + c.codePointAt(0).toString(16).padStart(4, "0"));
const number = new Intl.NumberFormat("en-US").format;
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const percent = (share) => Math.round(100 * share) + "%";
const joined = (separator, ...parts) => parts.filter(Boolean).join(separator);
const say = (element, text) => { element.textContent = visible(text); };
const byName = new Intl.Collator("en", { numeric: true }).compare;
const grouped = (items, key) => [...Map.groupBy(items, (item) => item[key])].sort(([a], [b]) => byName(a, b));

function el(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const child of children) if (child) element.append(typeof child === "string" ? visible(child) : child);
  return element;
}

function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) if (child) parent.append(child);
  return parent;
}

function link(text, action) {
  const button = el("button", "link", text);
  button.addEventListener("click", action);
  return button;
}

const MOST_LISTED = 300;

function listItems(items, render) {
  const rows = items.slice(0, MOST_LISTED).map((item) => el("li", "", ...render(item)));
  if (items.length > MOST_LISTED) rows.push(el("li", "faint", `and ${number(items.length - MOST_LISTED)} more: search for them by name`));
  return rows;
}

const BYTE_UNITS = [["Ti", 2 ** 40], ["Gi", 2 ** 30], ["Mi", 2 ** 20], ["Ki", 2 ** 10]];

// amount writes 250m, 3.92 or 14.5Gi.
function amount(resource, n) {
  if (resource === "cpu") return n > 0 && n < 1000 ? n + "m" : number(n / 1000);
  const unit = /memory|storage|hugepages/.test(resource) && BYTE_UNITS.find(([, size]) => n >= size);
  return unit ? number(Number((n / unit[1]).toFixed(1))) + unit[0] : number(n);
}
