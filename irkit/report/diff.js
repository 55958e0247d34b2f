"use strict";

/**
 * The pairs [i, j] at which before[i] is after[j], in order: a patience diff, which anchors on
 * lines that both sides have once, and so stays fast on modules of many thousand lines.
 */
function commonLines(before, after) {
  const pairs = [];
  const pending = [[0, before.length, 0, after.length]];
  while (pending.length) {
    let [i, iEnd, j, jEnd] = pending.pop();
    while (i < iEnd && j < jEnd && before[i] === after[j]) pairs.push([i++, j++]);
    while (i < iEnd && j < jEnd && before[iEnd - 1] === after[jEnd - 1]) {
      pairs.push([--iEnd, --jEnd]);
    }
    const places = uniquePlaces(after, j, jEnd);
    const shared = [...uniquePlaces(before, i, iEnd)].filter(([line]) => places.has(line));
    const anchors = longestRising(shared.map(([line, place]) => [place, places.get(line)]));
    for (const anchor of anchors) {
      pairs.push(anchor);
      pending.push([i, anchor[0], j, anchor[1]]);
      [i, j] = [anchor[0] + 1, anchor[1] + 1];
    }
    if (anchors.length) pending.push([i, iEnd, j, jEnd]);
  }
  return pairs.sort((a, b) => a[0] - b[0]);
}

function uniquePlaces(lines, start, stop) {
  const places = new Map();
  for (let i = start; i < stop; i++) places.set(lines[i], places.has(lines[i]) ? -1 : i);
  return new Map([...places].filter(([, place]) => place >= 0));
}

/** The longest subsequence of pairs whose second members rise. */
function longestRising(pairs) {
  const tops = [];
  for (const pair of pairs) {
    let [low, high] = [0, tops.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (tops[middle].pair[1] < pair[1]) low = middle + 1;
      else high = middle;
    }
    tops[low] = { pair, previous: tops[low - 1] };
  }
  const chain = [];
  for (let link = tops.at(-1); link; link = link.previous) chain.push(link.pair);
  return chain.reverse();
}

/**
 * Rows {left, right, same} of line numbers; a side that has no line in a row is undefined.
 * Among changed lines, those that are equal in `gist` share a row.
 */
function sideBySide(before, after, gist) {
  const rows = [];
  let [i, j] = [0, 0];

  function advanceTo(left, right) {
    while (i < left || j < right) {
      rows.push({ left: i < left ? i++ : undefined, right: j < right ? j++ : undefined });
    }
  }

  for (const [left, right] of [...commonLines(before, after), [before.length, after.length]]) {
    const [top, otherTop] = [i, j];
    const alike = commonLines(before.slice(i, left).map(gist), after.slice(j, right).map(gist));
    for (const [a, b] of alike) {
      advanceTo(top + a, otherTop + b);
      rows.push({ same: before[i] === after[j], left: i++, right: j++ });
    }
    advanceTo(left, right);
    if (left < before.length) rows.push({ left: i++, right: j++, same: true });
  }
  return rows;
}
