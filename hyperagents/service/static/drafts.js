// What has been typed or ticked, and not yet sent, is kept in the browser, so that no reload loses it.
"use strict";

const isTick = (field) => field.type === "checkbox";
const valueOf = (field) => (isTick(field) ? field.checked : field.value);
const fieldsOf = (form) => [...form.querySelectorAll("[name]:not(button)")];
const nameOf = (field) => (isTick(field) ? `${field.name} ${field.value}` : field.name);
const draftKey = (form) => `${document.body.dataset.project} ${location.pathname} ${form.getAttribute("id")}`;

function isChanged(field) {
  if (field.tagName !== "SELECT") return valueOf(field) !== (isTick(field) ? field.defaultChecked : field.defaultValue);
  return field.value !== (field.querySelector("[selected]") ?? field.options[0]).value;
}

function saveDraft(form) {
  if (!form.hasAttribute("id")) return;
  const changed = fieldsOf(form).filter(isChanged).map((field) => [nameOf(field), valueOf(field)]);
  if (changed.length) localStorage.setItem(draftKey(form), JSON.stringify(Object.fromEntries(changed)));
  else dropDraft(form);
}

function dropDraft(form) {
  localStorage.removeItem(draftKey(form));
}

function restoreDraft(form) {
  const draft = JSON.parse(localStorage.getItem(draftKey(form)) ?? "{}");
  for (const field of fieldsOf(form).filter((field) => nameOf(field) in draft)) {
    field[isTick(field) ? "checked" : "value"] = draft[nameOf(field)];
    field.closest("details")?.setAttribute("open", "");
  }
}
