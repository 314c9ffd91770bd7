// node record.js PLANS TRACES [--graphs a,b] [--variants a,b] [--chromium PATH]
// Writes the draws of one inference to TRACES/GRAPH.VARIANT.json.gz, for replay.py.

import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { gzipSync } from 'node:zlib';
import { chromium } from 'playwright-core';

const VARIANTS = {
  'tfjs': {},
  'tfjs-f16': { WEBGL_FORCE_F16_TEXTURES: true },
  'tfjs-expconv': { WEBGL_EXP_CONV: true },
  'tfjs-expconv-f16': { WEBGL_EXP_CONV: true, WEBGL_FORCE_F16_TEXTURES: true },
  'tfjs-uniforms': { WEBGL_USE_SHAPES_UNIFORMS: true },
  'tfjs-noim2col': { WEBGL_CONV_IM2COL: false },
  'tfjs-uniforms-f16': { WEBGL_USE_SHAPES_UNIFORMS: true, WEBGL_FORCE_F16_TEXTURES: true },
  'tfjs-noim2col-f16': { WEBGL_CONV_IM2COL: false, WEBGL_FORCE_F16_TEXTURES: true },
};
const TOLERANCE = { f32: 1e-3, f16: 5e-2 }; // relative to the largest output

const { values: options, positionals: [graphDir, traceDir] } = parseArgs({
  allowPositionals: true,
  options: {
    graphs: { type: 'string', default: 'espcn,compact,style,mobilenetv2,resnet18' },
    variants: { type: 'string', default: Object.keys(VARIANTS).join() },
    chromium: { type: 'string', default: '/usr/bin/chromium' },
  },
});
fs.mkdirSync(traceDir, { recursive: true });

const server = http.createServer((request, response) => {
  const url = path.posix.normalize(request.url);
  const file = url.startsWith('/graphs/') ? path.join(graphDir, path.basename(url)) : path.join(import.meta.dirname, url);
  if (!fs.existsSync(file)) return response.writeHead(404).end();
  if (url.endsWith('.js')) response.setHeader('Content-Type', 'text/javascript');
  response.end(fs.readFileSync(file));
}).listen(0, '127.0.0.1');
await once(server, 'listening');

const browser = await chromium.launch({
  executablePath: options.chromium,
  env: { ...process.env, EGL_PLATFORM: 'surfaceless' },
  args: [
    '--use-gl=angle', '--use-angle=gl-egl', '--ignore-gpu-blocklist', '--disable-gpu-watchdog',
    '--disable-background-networking', '--disable-component-update', '--disable-sync', '--no-first-run',
  ],
});

async function record(page, graph, variant) {
  const name = `${graph}.${variant}`;
  const flags = VARIANTS[variant];
  if (!flags) throw new Error('unknown variant');
  await page.goto(`http://127.0.0.1:${server.address().port}/page.html`);
  const trace = JSON.parse(await page.evaluate((job) => window.record(job), { graph, flags }));
  const { draws, uploads, midReadBacks, errorVsOrt, outputMax } = trace;
  const tolerance = TOLERANCE[flags.WEBGL_FORCE_F16_TEXTURES ? 'f16' : 'f32'];
  trace.matchesOrt = errorVsOrt !== null && errorVsOrt <= tolerance * outputMax;
  fs.writeFileSync(path.join(traceDir, `${name}.json.gz`), gzipSync(JSON.stringify(trace)));
  return { draws: draws.length, uploads, midReadBacks, errorVsOrt, outputMax, matchesOrt: trace.matchesOrt };
}

for (const variant of options.variants.split(',')) {
  for (const graph of options.graphs.split(',')) {
    const page = await browser.newPage();
    const outcome = await record(page, graph, variant).catch((error) => ({ failed: error.message.split('\n')[0] }));
    console.log(JSON.stringify({ graph, variant, ...outcome }));
    await page.close();
  }
}
await browser.close();
server.close();
