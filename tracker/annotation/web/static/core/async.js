// Helpers for asynchronous functions.

export function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** Wraps `task` so that one call runs at a time. The calls that are made meanwhile become one more. */
export function coalesceCalls(task) {
  let running = null;
  let isRequested = false;
  async function runWhileRequested() {
    try {
      while (isRequested) {
        isRequested = false;
        await task();
      }
    } finally {
      running = null;
    }
  }
  return () => {
    isRequested = true;
    running ??= runWhileRequested();
    return running;
  };
}

/** A least-recently-used cache of promises. A rejected one is removed. */
export class PromiseCache {
  #promises = new Map();
  #capacity;

  constructor(capacity) {
    this.#capacity = capacity;
  }

  get(key) {
    return this.#promises.get(key);
  }

  set(key, promise) {
    this.#promises.delete(key);
    this.#promises.set(key, promise);
    promise.catch(() => this.#promises.delete(key));
    if (this.#promises.size > this.#capacity) this.#promises.delete(this.#promises.keys().next().value);
    return promise;
  }

  getOrLoad(key, load) {
    return this.set(key, this.get(key) ?? load());
  }
}
