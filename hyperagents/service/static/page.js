// Sends each form to the API as JSON, and keeps a live run's page fresh.
//
// A button, or else its form, says in data- attributes what to do: `post` and `method` are the request, `estimate` is
// one to make and show first, `fields` names those to send, and `then` is where to go afterwards.
"use strict";

const RETRY_MS = 2000;
const agreed = new WeakMap(); // by form: the request whose estimate it shows, and that estimate's terms

function jsonOf(field) {
  const text = field.value.trim();
  if ("json" in field.dataset) return JSON.parse(text);
  if (isTick(field)) return field.checked;
  if ("list" in field.dataset) return text ? text.split(/,\s+/) : [];
  if (!text) return null;
  return field.type === "number" ? Number(text) : text;
}

function bodyOf(form, button, { fields, method }) {
  const body = button.name ? { [button.name]: button.value } : {};
  for (const field of fieldsOf(form)) {
    if (fields !== undefined && !fields.split(" ").includes(field.name)) continue;
    if (field.name === "hunks") body.hunks = [...(body.hunks ?? []), ...(field.checked ? jsonOf(field) : [])];
    else if (method === "PATCH" ? isChanged(field) : jsonOf(field) !== null) body[field.name] = jsonOf(field);
  }
  return body;
}

const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });

function say(box, lines, kind = "", texts = []) {
  box.className = `said ${kind}`;
  box.replaceChildren(...lines.map((line) => element("p", line)), ...texts.filter(Boolean).map((text) => element("pre", text)));
}

// With some hunks unticked, the only button is the one that retests the others.
const ticksOf = (form) => (form.querySelector("[name=hunks]:not(:checked)") ? "some" : "all");

function refresh(form) {
  if (agreed.delete(form)) say(form.querySelector(".said"), []);
  for (const button of form.querySelectorAll("button")) {
    if (button.dataset.label) button.textContent = button.dataset.label;
    if (button.dataset.ticks) button.hidden = button.dataset.ticks !== ticksOf(form);
  }
}

async function send(url, method, body) {
  const response = await fetch(url, { method, headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
  return [response.ok, await response.json()];
}

function moveOn(then, reply, body) {
  const name = reply.retest ?? reply.run_id;
  const place = { run: `/runs/${name}`, runs: "/", domains: "/domains", domain: `/domains/${encodeURIComponent(body.name)}` }[then];
  sessionStorage.setItem("notes", JSON.stringify([...(then === "saved" ? ["Saved."] : []), ...notesOf(reply)]));
  if (place) location.assign(place);
  else location.reload();
}

async function submit(form, button) {
  const action = { method: "POST", ...form.dataset, ...button.dataset };
  const box = form.querySelector(".said");
  const request = () => JSON.stringify([action.post, bodyOf(form, button, action)]);
  const asked = request();
  const body = bodyOf(form, button, action);
  const terms = agreed.get(form)?.request === asked ? agreed.get(form).terms : undefined;
  const isEstimate = action.estimate && terms === undefined;
  refresh(form);
  const [ok, reply] = await send(isEstimate ? action.estimate : action.post, action.method, { ...body, terms });
  if (!ok) {
    say(box, reply.detail.split("\n"), "bad");
  } else if (isEstimate) {
    if (request() !== asked) return say(box, ["The form changed meanwhile. Ask for the estimate again."]);
    say(box, estimateOf(reply));
    agreed.set(form, { request: asked, terms: reply.terms });
    button.dataset.label ??= button.textContent;
    button.textContent = "Launch";
  } else if (action.then === "check") {
    say(box, findingsOf(reply), reply.ok ? "" : "bad", reply.ok ? [] : reply.domains.map(({ log }) => log));
  } else if (reply.problem) {
    const how = `${reply.branch} is pushed to ${reply.remote}. Open a pull request into ${reply.base}, with this title and body.`;
    say(box, [reply.problem, how], "", [reply.title, reply.body]);
  } else {
    dropDraft(form);
    form.reset();
    moveOn(action.then, reply, body);
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  event.preventDefault();
  if (form.hasAttribute("action")) return location.assign(`${form.getAttribute("action")}?${new URLSearchParams(new FormData(form))}`);
  const button = event.submitter ?? form.querySelector("button");
  if (form.ariaBusy) return;
  if (button.dataset.ticks && button.dataset.ticks !== ticksOf(form)) return refresh(form);
  if (button.dataset.sure && !confirm(button.dataset.sure)) return;
  form.ariaBusy = "true";
  try {
    await submit(form, button);
  } catch {
    say(form.querySelector(".said"), ["The server did not answer. Runs go on without it."], "bad");
  } finally {
    form.ariaBusy = null;
  }
});

document.addEventListener("input", ({ target: { form } }) => {
  saveDraft(form);
  refresh(form);
});

function restoreForms() {
  for (const form of document.querySelectorAll("form[id]")) {
    form.reset(); // a browser that brings a page back may bring its fields back too
    restoreDraft(form);
    refresh(form);
  }
}

async function redraw() {
  const response = await fetch(location.href);
  if (response.status === 401) throw new Error("The server has a new token. Open the link that it printed.");
  if (!response.ok) throw new Error("The server cannot show this page.");
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  const focusable = () => [...document.querySelectorAll("main :is(a, button, [tabindex])")];
  const place = focusable().indexOf(document.activeElement);
  document.querySelector("main").replaceWith(fresh.querySelector("main"));
  restoreForms();
  focusable()[place]?.focus({ preventScroll: true });
}

async function reconnect() {
  const banner = document.querySelector("#banner");
  try {
    await redraw();
    say(banner, []);
    setTimeout(follow, RETRY_MS / 4);
  } catch (error) {
    const why = error instanceof TypeError ? "It is being tried again. Runs go on without it." : error.message;
    say(banner, [`Contact with the server is lost, so this page may be out of date. ${why}`], "bad");
    setTimeout(reconnect, RETRY_MS);
  }
}

function follow() {
  const live = document.querySelector("[data-live]");
  if (!live) return;
  const events = new EventSource(live.dataset.live);
  let turn = Promise.resolve();
  events.onerror = () => {
    events.close(); // also when the run has stopped. The list of runs then goes on to the next one.
    turn.then(reconnect);
  };
  events.onmessage = () => {
    turn = turn.then(redraw).catch(() => {});
  };
}

document.addEventListener("DOMContentLoaded", () => {
  restoreForms();
  say(document.querySelector("#banner"), JSON.parse(sessionStorage.getItem("notes") ?? "[]"));
  sessionStorage.removeItem("notes");
  follow();
});

window.addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
