// What several parts of the page show, and how they hear that it has changed.

export const state = {
  // The conversation that is open. A new one has a name before it exists.
  name: "",
  info: null,
  lead: null,
  tasks: [],
  questions: [],
  conversations: [],
};

const bus = new EventTarget();

// The topics: "opened", "skipped", "event", "draft", "snapshot", "conversations", and "changed", once a command or a request has ended.
export const on = (topic, listener) => bus.addEventListener(topic, (event) => listener(event.detail));
export const tell = (topic, detail) => bus.dispatchEvent(new CustomEvent(topic, { detail }));

export const linkTo = (name) => `#/c/${encodeURIComponent(name)}`;
export const isLive = (task) => ["queued", "running", "waiting", "stopped"].includes(task.status);
export const randomID = (bytes) => Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (b) => b.toString(16).padStart(2, "0")).join("");

export function open(name, whole = false) {
  Object.assign(state, { name, info: null, lead: null, tasks: [], questions: [] });
  tell("opened", whole);
  tell("snapshot");
}

// absorb takes in a snapshot. A partial one has only the open requests' tasks, so the earlier ones are kept.
export function absorb({ conversation, lead, tasks, questions }, partial) {
  const fresh = new Set(tasks.map((task) => task.id));
  const earlier = partial ? state.tasks.filter((task) => !fresh.has(task.id)) : [];
  Object.assign(state, { info: conversation, lead, questions, tasks: [...earlier, ...tasks] });
  tell("snapshot");
}

// end applies a task's last event, since the next partial snapshot may no longer have the task.
export function end({ task: id, status, error, input_tokens, output_tokens, cost_usd }) {
  const task = state.tasks.find((task) => task.id === id);
  if (!task || !isLive(task)) return;
  Object.assign(task, { status, error, input_tokens, output_tokens, cost_usd, tool: "", trouble: "" });
  tell("snapshot");
}
