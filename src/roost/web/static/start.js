// The worktree switch shows what the chosen project does, unless the person has set it.

import { post } from "./posting.js";

export default function (start, signal) {
  const { cwd, worktree } = start.querySelector("form").elements;
  if (!cwd) return; // a flow's project is chosen beforehand

  // While that is unknown the switch is neither on nor off, and leaves it to the project.
  async function survey() {
    if (worktree.checked !== worktree.defaultChecked) return;
    const asked = cwd.value;
    worktree.indeterminate = true;
    const { data } = await post("/api/session.survey", { cwd: asked || null });
    if (!data || asked !== cwd.value) return;
    worktree.defaultChecked = data.worktree;
    worktree.indeterminate = false;
  }

  const redrawn = () => cwd.value !== cwd.defaultValue && survey();
  cwd.addEventListener("input", survey);
  start.closest("#view").addEventListener("drawn", redrawn, { signal });
  redrawn();
}
