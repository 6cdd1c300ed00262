export const TEMPLATE = `{
  "name": "expense",
  "description": "Pays an expense claim; large ones need approval",
  "planDefinition": {
    "params": {
      "type": "object",
      "properties": { "amount": { "type": "number" } },
      "required": ["amount"]
    },
    "items": [
      {
        "fromState": "INIT", "stateName": "REVIEW",
        "on": "done", "when": "params.amount > 100"
      },
      { "fromState": "INIT", "stateName": "APPROVED", "on": "done" },
      {
        "fromState": "REVIEW", "stateName": "APPROVED",
        "form": {
          "type": "object",
          "properties": { "note": { "type": "string" } }
        }
      },
      {
        "fromState": "REVIEW", "stateName": "EXPIRED",
        "on": { "after": "7d" }
      },
      {
        "fromState": "APPROVED", "stateName": "PAID", "on": "done",
        "itemActions": [{ "queueName": "payments", "addressName": "pay" }]
      }
    ],
    "states": { "EXPIRED": { "end": "failed" } }
  }
}
`;
