name: order
description: Reserves stock, books a parcel, takes the payment and ships
planDefinition:
  triggers:
    - exchange: commerce
      routingKey: order.created
      when: message.body.cents > 0
      correlationId: ${message.body.id}
      params:
        orderId: ${message.body.id}
        sku: ${message.body.sku}
        cents: ${message.body.cents}
        card: ${message.body.card}

    - webhook: psp
      verify: stripe
      when: message.body.type == 'charge.succeeded'
      signal: paid
      key: ${message.body.data.object.id}

    - exchange: commerce
      routingKey: shipment.delivered
      signal: delivered
      key: ${message.body.parcel}

  items:
    # NestJS
    - fromState: INIT
      stateName: RESERVING
      on: done
      itemActions:
        - name: stock
          format: nestjs
          queueName: inventory
          addressName: stock.reserve
          input: { orderId: "${params.orderId}", sku: "${params.sku}" }
          # Every service here deduplicates by order id, so it is safe to ask again when an answer is lost.
          <<: &askAgain
            timeout: 10s
            retry: { on: [TIMEOUT] }
          compensate:
            <<: *askAgain
            format: nestjs
            queueName: inventory
            addressName: stock.release
            input: { orderId: "${params.orderId}" }

    # Celery
    - fromState: RESERVING
      stateName: BOOKING
      on: done
      itemActions:
        - name: parcel
          <<: *askAgain
          format: celery
          queueName: shipping
          addressName: shipping.book
          input: { order_id: "${params.orderId}" }
          compensate:
            <<: *askAgain
            format: celery
            queueName: shipping
            addressName: shipping.cancel
            input: ["${params.orderId}"]

    # Plain RPC
    - fromState: BOOKING
      stateName: CHARGING
      on: done
      itemActions:
        - name: charge
          <<: *askAgain
          format: json
          exchange: commerce
          routingKey: payment.charge
          input: { order: "${params.orderId}", cents: "${params.cents}", card: "${params.card}" }
          failWhen: reply.status != 'charged'
          compensate:
            <<: *askAgain
            format: json
            exchange: commerce
            routingKey: payment.refund
            input: { order: "${params.orderId}" }

    - { fromState: CHARGING, stateName: AWAITING_PAYMENT, on: done }
    - { fromState: AWAITING_PAYMENT, stateName: UNPAID, on: { after: 1h } }

    # A parcel that has left cannot be called back, so nothing before this is undone any more.
    - fromState: AWAITING_PAYMENT
      stateName: DISPATCHING
      on: { signal: paid, key: "${results.charge.id}" }
      commit: true
      itemActions:
        - <<: *askAgain
          format: celery
          queueName: shipping
          addressName: shipping.dispatch
          input: ["${params.orderId}"]

    - { fromState: DISPATCHING, stateName: IN_TRANSIT, on: done }

    - fromState: IN_TRANSIT
      stateName: DELIVERED
      on: { signal: delivered, key: "${results.parcel.id}" }
      itemActions:
        - format: nestjs
          queueName: inventory
          addressName: order.delivered
          input: { orderId: "${params.orderId}" }
          reply: false

  states:
    UNPAID: { end: failed }
  output: { charge: "${results.charge.id}", parcel: "${results.parcel.id}" }
  sensitive: [card]
