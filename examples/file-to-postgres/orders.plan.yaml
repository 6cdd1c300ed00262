name: import-order
description: Reshapes an order, stores it and logs it
planDefinition:
  items:
    - fromState: INIT
      stateName: RESHAPING
      on: done
      itemActions:
        - name: order
          queueName: jq
          addressName: run
          input:
            input: ${params}
            program: |
              { orderId,
                email: (.customer.email | ascii_downcase),
                totalCents: (.lines | map(.quantity * .cents) | add) }

    - fromState: RESHAPING
      stateName: STORING
      on: done
      itemActions:
        - name: stored
          queueName: shop
          addressName: insert-order
          input: ${results.order}
          # Enough to sit out half an hour without the database.
          retry: { maxAttempts: 15 }

    - fromState: STORING
      stateName: LOGGING
      on: done
      itemActions:
        - queueName: log
          addressName: info
          input:
            message: Imported order ${params.orderId}
            row: ${results.stored.rows[0].id}

    - { fromState: LOGGING, stateName: IMPORTED, on: done }
