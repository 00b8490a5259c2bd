// The server's HTTP API. A session is a cookie and a key; only this origin can read the key.

import { state } from "./state.js";

export const sessionKey = () => localStorage.getItem("key");

async function request(method, path, body, headers) {
  const response = await fetch(`/api/${path}`, { method, headers: { "Content-Type": "application/json", ...headers }, body: body && JSON.stringify(body) })
    .catch(() => Promise.reject(new Error("The server cannot be reached.")));
  const answer = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status, question: answer.question });
  return answer;
}

export async function api(method, path, body) {
  try {
    return await request(method, path, body, { "X-Aetheel-Key": sessionKey() });
  } catch (error) {
    if (error.status === 401) forget();
    throw error;
  }
}

function forget() {
  localStorage.removeItem("key");
  location.reload();
}

export async function signIn(token) {
  const { key } = await request("POST", "session", {}, { Authorization: `Bearer ${token}` });
  localStorage.setItem("key", key);
}

export const signOut = () => api("DELETE", "session").finally(forget);

// post sends to one of the open conversation's routes.
export const post = (route, body) => api("POST", `conversations/${encodeURIComponent(state.name)}/${route}`, body);

// command runs {line} or {name, args, flags} in the open conversation.
export const command = (invocation) => api("POST", "commands", { conversation: state.name, ...invocation });
