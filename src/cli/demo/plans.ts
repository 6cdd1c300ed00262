/** A small shop: orders that drive themselves, their shipments, and partners who are moved by shifts alone. */
import type { PlanDefinition } from '../../plan/schema.ts';
import type { RegisterBody } from '../../sdk/builder/plan.ts';

const quickRetries = { maxAttempts: 3, delay: '1s' };

const shipment: PlanDefinition = {
  searchable: ['orderId'],
  items: [
    {
      fromState: 'INIT',
      stateName: 'PACKING',
      on: 'done',
      itemActions: [{ name: 'parcel', queueName: 'warehouse', addressName: 'pack' }],
    },
    {
      fromState: 'PACKING',
      stateName: 'BOOKING',
      on: 'done',
      itemActions: [{ name: 'label', queueName: 'carrier', addressName: 'book', retry: quickRetries }],
    },
    { fromState: 'BOOKING', stateName: 'IN_TRANSIT', on: 'done' },
    { fromState: 'IN_TRANSIT', stateName: 'DELIVERED', on: { signal: 'delivered', key: '${results.label.tracking}' } },
    { fromState: 'IN_TRANSIT', stateName: 'LOST', on: { after: '14d' } },
  ],
  states: { LOST: { end: 'failed', error: { code: 'PARCEL_LOST', message: 'The parcel never arrived.' } } },
  output: { tracking: '${results.label.tracking}' },
};

const reviewForm = (required: string[]) => ({
  type: 'object',
  properties: {
    note: { type: 'string', title: 'Note', description: 'What did you check?', maxLength: 500 },
    risk: { type: 'string', title: 'Risk', enum: ['low', 'medium', 'high'] },
    calledCustomer: { type: 'boolean', title: 'I called the customer' },
  },
  required,
});

const order: PlanDefinition = {
  params: {
    type: 'object',
    properties: {
      orderId: { type: 'string' },
      customer: { type: 'string' },
      country: { type: 'string' },
      lines: {
        type: 'array',
        items: {
          type: 'object',
          properties: { sku: { type: 'string' }, quantity: { type: 'integer', minimum: 1 } },
          required: ['sku', 'quantity'],
        },
      },
      total: { type: 'number' },
      paymentToken: { type: 'string' },
    },
    required: ['orderId', 'customer', 'country', 'lines', 'total', 'paymentToken'],
  },
  searchable: ['orderId', 'customer'],
  sensitive: ['paymentToken'],
  items: [
    {
      fromState: 'INIT',
      stateName: 'RESERVING',
      on: 'done',
      itemActions: [
        {
          name: 'holds',
          queueName: 'stock',
          addressName: 'reserve',
          forEach: '${params.lines}',
          compensate: { queueName: 'stock', addressName: 'release' },
        },
      ],
    },
    { fromState: 'RESERVING', stateName: 'REVIEW', on: 'done', when: 'params.total > 1000' },
    { fromState: 'RESERVING', stateName: 'APPROVED', on: 'done' },
    { fromState: 'REVIEW', stateName: 'APPROVED', requires: 'orders:approve', form: reviewForm(['risk']) },
    { fromState: 'REVIEW', stateName: 'REJECTED', requires: 'orders:approve', form: reviewForm(['note']) },
    { fromState: 'REVIEW', stateName: 'EXPIRED', on: { after: '15m' } },
    {
      fromState: 'APPROVED',
      stateName: 'CHARGING',
      on: 'done',
      itemActions: [
        {
          name: 'charge',
          queueName: 'payments',
          addressName: 'capture',
          idempotent: false,
          timeout: '30s',
          input: { amount: '${params.total}', token: '${params.paymentToken}' },
          compensate: { queueName: 'payments', addressName: 'refund' },
        },
      ],
    },
    {
      fromState: 'CHARGING',
      stateName: 'SHIPPING',
      on: 'done',
      set: { receiptId: '${results.charge.id}' },
      itemActions: [{ plan: 'shipment', input: { orderId: '${params.orderId}', country: '${params.country}' } }],
    },
    {
      fromState: 'SHIPPING',
      stateName: 'FULFILLED',
      on: 'done',
      itemActions: [{ queueName: 'mail', addressName: 'thank' }],
    },
  ],
  states: {
    REJECTED: { end: 'failed', error: { code: 'REJECTED', message: 'The order was rejected in review.' } },
    EXPIRED: { end: 'failed', error: { code: 'EXPIRED', message: 'Nobody reviewed the order in time.' } },
  },
  output: { receiptId: '${params.receiptId}', tracking: '${results.shipment.tracking}' },
};

const onboarding: PlanDefinition = {
  items: [
    { fromState: 'INIT', stateName: 'VALIDATING', itemActions: [{ queueName: 'partners', addressName: 'validate' }] },
    {
      fromState: 'VALIDATING',
      stateName: 'VERIFYING',
      itemActions: [
        { queueName: 'partners', addressName: 'verify' },
        { queueName: 'audit', addressName: 'record' },
      ],
    },
    { fromState: 'VERIFYING', stateName: 'ACTIVE', itemActions: [{ queueName: 'mail', addressName: 'welcome' }] },
    { fromState: ['VALIDATING', 'VERIFYING'], stateName: 'DECLINED' },
  ],
};

/** Children first. */
export const plans: RegisterBody[] = [
  { name: 'shipment', description: 'Packs an order, and follows its parcel to the door', planDefinition: shipment },
  { name: 'order', description: 'Reserves, reviews, charges and ships; a failure is undone', planDefinition: order },
  { name: 'onboarding', description: 'Checks a new partner, by shifts alone', planDefinition: onboarding },
];
