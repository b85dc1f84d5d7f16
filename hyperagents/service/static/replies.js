// The API's replies, as lines for a person. They are only ever shown as text.
"use strict";

const priceOf = (usd) => (usd === null ? "an unknown cost" : `up to about $${usd.toFixed(2)}`);

const termsOf = ({ options, billed, warnings }) => [
  ...(options.max_cost_usd === null ? [] : [`The cap is $${options.max_cost_usd}.`]),
  ...[...new Set(Object.values(billed))].map((payer) => `Billed to ${payer}.`),
  ...warnings,
];

function searchOf(preview) {
  const { estimate, targets, task_runs, proposer } = preview;
  const time = estimate.seconds === null ? "" : `, and about ${Math.ceil(estimate.seconds / 60)} min`;
  const runs = task_runs.most ? ` and about ${task_runs.most} task runs` : "";
  return [
    `${targets.join(", ")}: ${estimate.proposals} proposals${runs}, at ${priceOf(estimate.usd)}${time}.`,
    `The proposer is ${[proposer.model ?? proposer.command ?? "no model", ...proposer.other_models].join(" or ")} (${proposer.operators.join(", ")}).`,
    ...(proposer.self_improve ? ["It rewrites its own instructions as it goes."] : []),
    ...(estimate.unpriced.length ? [`No cost is known for ${estimate.unpriced.join(" or ")}.`] : []),
    ...termsOf(preview),
  ];
}

function estimateOf(preview) {
  if (preview.runs) {
    const skipped = preview.skipped.map(({ targets, reason }) => `${targets.join(", ")} is skipped: ${reason}`);
    const cap = preview.max_cost_usd === null ? [] : [`In all, the cap is $${preview.max_cost_usd}.`];
    return [...preview.runs.flatMap(searchOf), ...skipped, ...cap];
  }
  if (!preview.confirms) return searchOf(preview);
  const size = `${preview.tasks_left} tasks to test: up to ${preview.task_runs} task runs, at ${priceOf(preview.usd)}.`;
  return [size, ...termsOf(preview)];
}

const findingsOf = ({ domains }) =>
  domains.flatMap(({ problems, tasks, notes }) => [
    ...problems,
    ...tasks.map((task) => `Task ${task.question_id} scored ${task.score}. ${task.feedback}`),
    ...notes,
  ]);

const notesOf = (reply) => [
  ...(reply.sample_tasks ? [`No tasks were found, so samples were written to ${reply.tasks}.`] : []),
  ...(reply.removed ?? []).map((name) => `The domain ${name}, which had only samples, was removed.`),
  ...(reply.notes ?? []),
];
