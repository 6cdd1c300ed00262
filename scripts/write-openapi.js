import { writeFileSync } from 'node:fs';
import { openApiJson } from '../dist/http/openapi.js';

writeFileSync(process.argv[2], openApiJson);
