// Side questions, answered beside the conversation. They are there again when one comes back.

const asked = new Map(); // by session, the element that holds them

export default function (panel, signal) {
  const { session } = panel.dataset;
  const input = panel.querySelector("input");
  if (asked.has(session)) panel.querySelector(".answers").replaceWith(asked.get(session));
  const answers = panel.querySelector(".answers");
  panel.hidden = !asked.has(session);

  function add(className, textContent) {
    return answers.appendChild(
      Object.assign(document.createElement("div"), { className, textContent }),
    );
  }

  panel.querySelector("form").addEventListener("submit", async (event) => {
    event.preventDefault();
    const body = JSON.stringify({ session, text: input.value });
    const question = add("said said-user verbatim", input.value);
    const answer = add("state working", "Asking…");
    asked.set(session, answers);
    input.value = "";
    question.scrollIntoView();
    const headers = { "content-type": "application/json" };
    const response = await fetch("/aside", { method: "POST", headers, body }).catch(() => null);
    answer.className = response?.ok ? "" : "error";
    if (response?.ok) answer.innerHTML = await response.text();
    else answer.textContent = "The answer was lost on its way. Ask again.";
    question.scrollIntoView();
  });
  panel.querySelector("header button").addEventListener("click", () => {
    panel.hidden = true;
    asked.delete(session);
  });
  document.addEventListener(
    "click",
    ({ target }) => {
      if (!target.matches("[data-aside]")) return;
      panel.hidden = false;
      input.focus();
    },
    { signal },
  );
}
