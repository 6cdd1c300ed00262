/** The MCP tools that are not plans. No plan with `mcp` may have one of these names. */
export const MCP_TOOLS = { status: 'shiftline_status', why: 'shiftline_why' } as const;
