// Keyboard shortcuts, and moving between inbox items without a request. Every page also works without this file.
"use strict";

const shown = () => document.querySelector(".item:not([hidden])");
const openForms = () => [...document.querySelectorAll("details.action[open]")];
let isLeaving = false;

// A link opened in a new tab carries the id of the tab that it came from. This tab decides and undoes under its own.
if (!sessionStorage.getItem("tab")) {
  const isBorrowed = new URLSearchParams(location.search).has("tab");
  sessionStorage.setItem("tab", isBorrowed ? crypto.randomUUID() : document.body.dataset.tab);
}
const tab = sessionStorage.getItem("tab");
if (tab !== document.body.dataset.tab) {
  const own = (address) => {
    const url = new URL(address);
    if (url.origin === location.origin && url.searchParams.has("tab")) url.searchParams.set("tab", tab);
    return url;
  };
  document.getElementById("undo")?.remove();
  document.querySelectorAll("a[href^='/']").forEach((link) => (link.href = own(link.href)));
  document.querySelectorAll("form[method=post]").forEach((form) => (form.action = own(form.action)));
  document.querySelectorAll("input[name=tab]").forEach((field) => (field.value = tab));
  history.replaceState(null, "", own(location.href));
}

function reveal(link) {
  const card = document.getElementById(link.dataset.show);
  if (!card) return false;
  openForms().forEach((form) => (form.open = false));
  shown().hidden = true;
  card.hidden = false;
  document.querySelector(".queue [aria-current]").removeAttribute("aria-current");
  const row = document.querySelector(`.queue [data-show="${card.id}"]`);
  row.setAttribute("aria-current", "true");
  keepInView(row);
  history.replaceState(null, "", link.href);
  card.focus({ preventScroll: true });
  if (card.getBoundingClientRect().top < 0) card.scrollIntoView();
  return true;
}

// Scrolls the list alone: on a phone it lies below the item, which has to stay on the screen.
function keepInView(row) {
  const list = row.closest("ol");
  list.scrollTop = row.offsetTop - (list.clientHeight - row.offsetHeight) / 2;
}

function toggleForm(details) {
  const wasOpen = details.open;
  openForms().forEach((form) => (form.open = false));
  details.open = !wasOpen;
  const field = details.querySelector("textarea, input[type=text], select, button");
  if (wasOpen || !field) return;
  field.focus();
  field.setSelectionRange?.(field.value.length, field.value.length);
}

document.addEventListener("click", (event) => {
  if (event.metaKey || event.ctrlKey || event.shiftKey) return;
  const link = event.target.closest("a[data-show]");
  const summary = event.target.closest("details.action > summary");
  if (summary) toggleForm(summary.parentElement);
  if (summary || (link && reveal(link))) event.preventDefault();
  // Until that item's page has come, a key would decide the one that was skipped.
  else if (link) isLeaving = true;
});

// A second press while the first is on its way would decide the same item twice.
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (isLeaving) event.preventDefault();
  isLeaving = true;
  const goesOn = Boolean(event.target.elements.next);
  sessionStorage.setItem("place", JSON.stringify({ path: location.pathname, top: scrollY, goesOn }));
  document.body.setAttribute("aria-busy", "true");
});

window.addEventListener("pageshow", () => {
  isLeaving = false;
  document.body.removeAttribute("aria-busy");
});

document.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  const [form] = openForms();
  if (event.key === "Escape" && form) {
    form.open = false;
    (shown() ?? form.querySelector("summary")).focus({ preventScroll: true });
  } else if (event.target.matches("textarea, select, input")) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
  } else if (!(event.ctrlKey || event.metaKey || event.altKey || isLeaving) && shortcutsAreOn()) {
    press(event);
  }
});

function press(event) {
  const selector = `[data-keys~="${CSS.escape(event.key)}"]`;
  const control = [...document.querySelectorAll(selector)].find((each) => !each.closest("[hidden]"));
  // A key that is held down moves on, but never decides.
  if (!control || (event.repeat && !control.matches("a"))) return;
  event.preventDefault();
  if (control.matches("input")) control.select();
  else control.click();
}

// Single keys get in the way of speech input, so they can be switched off.
const shortcutsAreOn = () => document.getElementById("shortcuts-on").checked;
const shortcutsSwitch = document.getElementById("shortcuts-on");
shortcutsSwitch.addEventListener("change", () => localStorage.setItem("shortcuts", shortcutsSwitch.checked));
shortcutsSwitch.checked = localStorage.getItem("shortcuts") !== "false";

if (shown()) keepInView(document.querySelector(".queue [aria-current]"));

// The page that follows a form opens where the form was sent from, unless it has gone on to another item.
const place = JSON.parse(sessionStorage.getItem("place"));
sessionStorage.removeItem("place");
const problem = document.querySelector(".problem");
if (place?.path === location.pathname && (problem || !place.goesOn)) {
  const row = document.getElementById(location.hash.slice(1));
  history.replaceState(null, "", location.pathname + location.search);
  const restore = () => {
    const focused = document.querySelector("[autofocus]") ?? row;
    focused?.focus({ preventScroll: true });
    if (focused?.matches("textarea, [type=text]")) focused.selectionStart = focused.value.length;
    scrollTo(0, place.top);
    if (problem) [focused, problem].forEach((each) => each?.scrollIntoView({ block: "nearest" }));
  };
  restore();
  // Once more, after the browser has gone to the row that the address named.
  window.addEventListener("load", restore);
}
