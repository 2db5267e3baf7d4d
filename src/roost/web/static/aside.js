// Side questions, answered beside the conversation. They are kept until the panel is closed.

import { clearDraft, typedIn } from "./drafts.js";
import { kept } from "./kept.js";
import { newKey, post, sentences } from "./posting.js";

export default function (panel, signal) {
  const { session } = panel.dataset;
  const answers = panel.querySelector(".answers");
  const form = panel.querySelector("form");
  const name = `asides:${session}`;
  const asked = () => kept.get(name) ?? [];

  // One that has no answer yet is asked by its key, and so only once.
  async function show({ text, key, html }) {
    const pair = panel.querySelector("template").content.cloneNode(true);
    const [question, answer] = pair.children;
    question.textContent = text;
    answers.append(pair);
    question.scrollIntoView();
    const reply = html ? { html } : await post("/aside", { session, text, key });
    answer.className = reply.error ? "error" : "";
    if (reply.error) return answer.replaceChildren(sentences(reply.error));
    answer.innerHTML = reply.html;
    question.scrollIntoView();
    const all = asked().map((one) => (one.key === key ? { ...one, ...reply } : one));
    if (all.length) kept.set(name, all);
  }

  function open({ target }) {
    if (!target.matches("[data-aside]")) return;
    panel.hidden = false;
    form.question.focus();
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const one = { text: form.question.value, key: newKey() };
    kept.set(name, [...asked(), one]);
    clearDraft(form, typedIn(form));
    show(one);
  });
  panel.querySelector("header button").addEventListener("click", () => {
    panel.hidden = true;
    answers.replaceChildren();
    kept.delete(name);
    document.querySelector("[data-aside]").focus();
  });
  document.addEventListener("click", open, { signal });
  panel.hidden = !asked().length;
  asked().forEach(show);
}
