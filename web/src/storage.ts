// Browsers may refuse storage, above all to a page from disk. The page then forgets.

type Area = "localStorage" | "sessionStorage";

export function recall(area: Area, name: string): string {
  try {
    return window[area].getItem(`purser.${name}`) ?? "";
  } catch {
    return "";
  }
}

export function remember(area: Area, name: string, value: string): void {
  try {
    window[area].setItem(`purser.${name}`, value);
  } catch {
    // The value holds until the page is left.
  }
}
