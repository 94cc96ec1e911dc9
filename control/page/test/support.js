// `scripts/page test` names the two programs in ISOLINE and CHROMIUM.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

/** Only a failing test waits this long. */
const PATIENCE_MS = 120_000;

export const launchBrowser = () => chromium.launch({ executablePath: process.env.CHROMIUM });

export function folderWith(test, files) {
  const folder = mkdtempSync(join(tmpdir(), "isoline-page-"));
  test.after(() => rmSync(folder, { recursive: true }));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return folder;
}

/** Runs `isoline demo --serve` until the test ends or `stop` is called. */
export async function serveDemo(test, folder, ...files) {
  const args = ["demo", "--serve", "--listen", "127.0.0.1:0", ...files];
  const demo = spawn(process.env.ISOLINE, args, { cwd: folder, stdio: ["ignore", "ignore", "pipe"] });
  const stop = () => demo.kill("SIGKILL");
  test.after(stop);
  const url = new Promise((resolve) => {
    createInterface(demo.stderr).on("line", (line) => {
      console.error(line);
      const found = /http:\/\/127\.0\.0\.1:\d+\//.exec(line);
      if (found) resolve(found[0]);
    });
  });
  const ended = once(demo, "exit").then(() => null);
  return { url: (await Promise.race([url, ended])) ?? assert.fail("the demo ended"), stop };
}

/** `faults` gathers exceptions, breaches of the content security policy, alerts and requests to anywhere else. */
export async function open(test, browser, url) {
  const page = await browser.newPage();
  test.after(() => page.close());
  page.setDefaultTimeout(PATIENCE_MS);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
  page.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
  await page.goto(url);
  return { page, faults };
}
