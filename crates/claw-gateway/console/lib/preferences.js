// What the browser remembers. Where it forbids storage, a choice lasts until the page is closed.

/** @param {"language" | "theme"} name */
export function remembered(name) {
  try {
    return localStorage.getItem(`claw.${name}`);
  } catch {
    return null;
  }
}

/** @param {"language" | "theme"} name @param {string} value */
export function remember(name, value) {
  try {
    localStorage.setItem(`claw.${name}`, value);
  } catch (error) {
    console.warn(`the ${name} will not be remembered`, error);
  }
}
