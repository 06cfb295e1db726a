// Shows the kernel's HTML, and sends back what is done to elements that have a data-action.
const identity = (node) => `${node.nodeName} ${node.dataset?.action} ${node.dataset?.value} ${node.dataset?.id}`;

// Changes only what differs, so focus, scrolling and open sections survive a redraw.
function patch(old, fresh) {
  const wanted = [...fresh.childNodes];
  wanted.forEach((node, at) => {
    const kept = old.childNodes[at];
    if (!kept) return old.append(node);
    if (identity(kept) !== identity(node)) return kept.replaceWith(node);
    if (!node.attributes) return kept.data === node.data || (kept.data = node.data);
    const theirs = (name) => name !== "open" || node.dataset.action;
    for (const name of kept.getAttributeNames()) if (theirs(name) && !node.hasAttribute(name)) kept.removeAttribute(name);
    for (const { name, value } of node.attributes)
      if (theirs(name) && kept.getAttribute(name) !== value) kept.setAttribute(name, value);
    if (node.nodeName === "INPUT") kept.checked = node.checked;
    patch(kept, node);
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

function render({ model, el }) {
  const send = (target, ...state) =>
    model.send({
      action: target.dataset.action,
      arguments: [target.dataset.value ?? "", ...state],
      settle: "settle" in target.dataset,
    });
  const draw = () => {
    const fresh = document.createElement("template");
    fresh.innerHTML = model.get("html");
    const focused = el.contains(document.activeElement);
    patch(el, fresh.content);
    if (focused && !el.contains(document.activeElement)) el.focus({ preventScroll: true }); // Tab goes on from here.
    el.classList.toggle("ek-hidden", !model.get("html"));
  };
  el.classList.add("ek-view");
  el.tabIndex = -1;
  el.addEventListener("click", (event) => {
    const copied = event.target.closest("[data-copy]");
    if (copied) navigator.clipboard?.writeText(copied.dataset.copy).then(() => (copied.textContent = "Copied"));
    const target = event.target.closest("[data-action]");
    if (!target || target.ariaDisabled === "true") return;
    if ("reveal" in target.dataset) el.closest(".ek-bench").scrollIntoView({ behavior: "smooth" });
    if (target.nodeName === "INPUT") send(target, target.checked);
    else if (target.nodeName !== "DETAILS") send(target);
    else if (event.target.closest("summary")?.parentNode === target) send(target, !target.open);
  });
  el.addEventListener("keydown", (event) => {
    const { target, key } = event;
    const step = target.role === "tab" && { ArrowLeft: "previousElementSibling", ArrowRight: "nextElementSibling" }[key];
    const pressed = step ? target[step] : target.role === "button" && (key === "Enter" || key === " ") && target;
    if (!pressed) return;
    event.preventDefault();
    pressed.focus();
    pressed.click();
  });
  const shortcut = (event) => {
    const chord = event.ctrlKey || event.metaKey || event.altKey;
    // JupyterLab would take a plain key, even in a dropdown, as its own command: "x" cuts the cell. Saving stays its.
    if (event.target.closest?.(".ek-panel")) event.target.toggleAttribute("data-lm-suppress-shortcuts", !chord);
    if (chord || event.target.matches?.("input, textarea, select")) return;
    const bound = [...el.querySelectorAll("[data-key]")].find((each) => each.dataset.key === event.key);
    if (!bound?.offsetParent || !el.closest(".ek-panel").contains(event.target)) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    bound.click();
  };
  window.addEventListener("keydown", shortcut, true);
  model.on("change:html", draw);
  draw();
  return () => window.removeEventListener("keydown", shortcut, true);
}

function initialize({ model }) {
  model.on("msg:custom", (message) => model.send(message));
}

export default { initialize, render };
