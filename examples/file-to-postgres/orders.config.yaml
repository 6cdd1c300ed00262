receive:
  inbox:
    use: file
    folder: inbox
    plan: import-order
    # A file that does not match goes to inbox/failed, with the reason beside it.
    validate:
      type: object
      required: [orderId, customer, lines]
      properties:
        orderId: { type: string }
        customer:
          type: object
          required: [email]
          properties:
            email: { type: string, format: email }
        lines:
          type: array
          minItems: 1
          items:
            type: object
            required: [quantity, cents]
            properties:
              quantity: { type: integer, minimum: 1 }
              cents: { type: integer }

# Each key is a queue that the plan can name.
send:
  jq:
  log:
  shop:
    use: sql
    url: ${ORDERS_DATABASE_URL}
    statements:
      insert-order: >
        insert into orders (order_id, email, total_cents)
        values (:orderId, :email, :totalCents)
        returning id
