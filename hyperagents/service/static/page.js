// Sends each form to the API as JSON, and keeps a live run's page fresh. Replies are only ever shown as text.
"use strict";

function bodyOf(form) {
  const body = {};
  for (const field of form.querySelectorAll("[name]")) {
    const value = field.value.trim();
    if (field.type === "checkbox") {
      body[field.name] = [...(body[field.name] ?? []), ...(field.checked ? [Number(value)] : [])];
    } else if (value) {
      body[field.name] = field.type === "number" ? Number(value) : "list" in field.dataset ? [value] : value;
    }
  }
  return body;
}

function say(form, lines, kind = "") {
  const box = form.querySelector(".said");
  box.className = `said ${kind}`;
  box.replaceChildren(...lines.map((line) => Object.assign(document.createElement("p"), { textContent: line })));
}

function estimateOf({ estimate, options, targets, task_runs, billed, warnings }) {
  const usd = estimate.usd === null ? "an unknown cost" : `up to about $${estimate.usd.toFixed(2)}`;
  const time = estimate.seconds === null ? "" : `, and about ${Math.ceil(estimate.seconds / 60)} min`;
  const runs = task_runs.most ? ` and about ${task_runs.most} task runs` : "";
  return [
    `${targets.join(", ")}: ${estimate.proposals} proposals${runs}, at ${usd}${time}.`,
    ...(options.max_cost_usd === null ? [] : [`The cap is $${options.max_cost_usd}.`]),
    ...(estimate.unpriced.length ? [`No cost is known for ${estimate.unpriced.join(" or ")}.`] : []),
    ...[...new Set(Object.values(billed))].map((payer) => `Billed to ${payer}.`),
    ...warnings,
  ];
}

function confirmationOf({ tasks_left, task_runs, usd, options, billed, warnings }) {
  return [
    `${tasks_left} tasks are left: up to about ${task_runs} task runs, at ${usd === null ? "an unknown cost" : `$${usd.toFixed(2)}`}.`,
    ...(options.max_cost_usd === null ? [] : [`The cap is $${options.max_cost_usd}.`]),
    ...[...new Set(Object.values(billed))].map((payer) => `Billed to ${payer}.`),
    ...warnings,
  ];
}

const findingsOf = ({ domains }) =>
  domains.flatMap(({ problems, tasks, notes }) => [
    ...problems,
    ...tasks.map((task) => `Task ${task.question_id} scored ${task.score}.`),
    ...notes,
  ]);

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target, button = event.submitter ?? form.querySelector("button");
  if (form.ariaBusy) return;
  const estimating = form.dataset.estimate && !form.dataset.estimated;
  form.ariaBusy = "true";
  try {
    const response = await fetch(estimating ? form.dataset.estimate : button.dataset.post ?? form.dataset.post, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(bodyOf(form)),
    });
    const reply = await response.json();
    if (!response.ok) say(form, reply.detail.split("\n"), "bad");
    else if (estimating) {
      say(form, reply.confirms ? confirmationOf(reply) : estimateOf(reply));
      form.dataset.estimated = "yes";
      button.textContent = "Launch";
    } else if (form.dataset.then === "check") say(form, findingsOf(reply), reply.ok ? "" : "bad");
    else if (reply.retest || form.dataset.then === "run") location.assign(`/runs/${reply.retest ?? reply.run_id}`);
    else location.reload();
  } catch {
    say(form, ["The server did not answer. Runs go on without it."], "bad");
  } finally {
    form.ariaBusy = null;
  }
});

document.addEventListener("input", ({ target: { form } }) => {
  const button = form.querySelector("button");
  if (form.dataset.estimated) {
    delete form.dataset.estimated;
    button.textContent = "Show the estimate";
    say(form, []);
  }
  if (button.dataset.some) {
    button.textContent = form.querySelector("[type=checkbox]:not(:checked)") ? button.dataset.some : button.dataset.all;
  }
});

async function redraw() {
  const fresh = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
  const focusable = () => [...document.querySelectorAll("main :is(a, button, [tabindex])")];
  const place = focusable().indexOf(document.activeElement);
  document.querySelector("main").replaceWith(fresh.querySelector("main"));
  focusable()[place]?.focus({ preventScroll: true });
}

function follow() {
  const live = document.querySelector("[data-live]");
  if (!live) return;
  const events = new EventSource(live.dataset.live);
  let turn = Promise.resolve();
  events.onmessage = ({ data }) => {
    turn = turn.catch(() => {}).then(redraw);
    if (!["queued", "running"].includes(JSON.parse(data).status)) {
      events.close();
      turn.then(follow); // the list of runs goes on to the next one
    }
  };
}

document.addEventListener("DOMContentLoaded", follow);
