import { openApiJson } from '../dist/http/openapi.js';

console.log(openApiJson);
