import { chromium } from 'playwright-core';
import { chromiumPath } from './programs.js';

/** The system's Chromium, headless. It resolves no name, so it reaches nothing but what a test serves on loopback. */
export const launchBrowser = () =>
  chromium.launch({
    executablePath: chromiumPath(),
    args: ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });
