// Building the page. Strings always become text; only `rendered` takes markup.

export const $ = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

// h("a.quiet", {href}, ...children) makes an element. Attributes that begin with "--" are CSS variables.
export function h(name, attributes, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (key.startsWith("on")) element[key] = value;
    else if (key.startsWith("--")) element.style.setProperty(key, value);
    else if (value !== false && value != null) element.setAttribute(key, value);
  }
  element.append(...present(children));
  return element;
}

export function icon(name) {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const svg = make("svg");
  svg.appendChild(make("use")).setAttribute("href", `#i-${name}`);
  return svg;
}

const rules = { createHTML: (html) => html };
const policy = window.trustedTypes?.createPolicy("rendered", rules) ?? rules;

// rendered shows the HTML that the server has made of Markdown. Give it nothing else.
export function rendered(html) {
  const element = h("div.prose");
  element.innerHTML = policy.createHTML(html);
  return element;
}

// show makes an element's children look like those given. It changes them in place, so that focus, a selection and a
// click under way all survive. Of the handlers, it carries over only onclick.
export function show(parent, ...children) {
  const wanted = present(children).map((child) => (child instanceof Node ? child : new Text(child)));
  wanted.forEach((next, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(next);
    else if (old.nodeName !== next.nodeName) old.replaceWith(next);
    else if (old instanceof Element) update(old, next);
    else if (old.data !== next.data) old.data = next.data;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function update(old, next) {
  for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  old.onclick = next.onclick;
  show(old, ...next.childNodes);
}

let fading;

export function toast(text, bad = false) {
  const element = $("toast");
  element.textContent = text;
  element.classList.toggle("bad", bad);
  element.togglePopover(false); // opened anew, it lies above any dialog
  element.togglePopover(true);
  clearTimeout(fading);
  fading = setTimeout(() => element.togglePopover(false), bad ? 9000 : 3500);
}

// action makes a handler that runs once at a time, and tells the user if it fails.
export function action(work) {
  let busy = false;
  return async (event) => {
    event?.preventDefault();
    if (busy) return;
    busy = true;
    try {
      await work(event);
    } catch (error) {
      toast(error.message, true);
    }
    busy = false;
  };
}
