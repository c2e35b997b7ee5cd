openapi: 3.1.0
info:
  title: Weir
  version: "1"
  description: The HTTP API of `weir serve`; api.md has the rules that all routes share. Objects may gain members.
  license: {name: Apache-2.0, identifier: Apache-2.0}
servers:
  - url: http://127.0.0.1:9883
security:
  - token: []

paths:
  /api/v1/sql:
    post:
      summary: Run statements in order, up to the first error. A SELECT comes last, and streams its rows
      requestBody: {$ref: "#/components/requestBodies/Sql"}
      responses:
        "200":
          description: A JSON object a line, for each change or row. A query that fails on the way ends with an error
          content: {application/x-ndjson: {schema: {type: string}}}
        "400": {description: The SQL is at fault. The last line is an error}
        "409": {description: The server cannot do it now. The last line is an error}
  /api/v1/check:
    post:
      summary: Parse and plan statements against what exists, and change nothing
      requestBody: {$ref: "#/components/requestBodies/Sql"}
      responses:
        "200":
          description: Whether or not the SQL is right
          content: {application/json: {schema: {$ref: "#/components/schemas/Check"}}}
  /api/v1/rules:
    get:
      summary: Every rule, with its counters
      responses:
        "200":
          description: By name
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Rule"}}}}
  /api/v1/rules/{name}:
    get:
      summary: One rule or table in full
      parameters: [{name: name, in: path, required: true, schema: {type: string}, example: too_hot}]
      responses:
        "200":
          description: With why it is quiet
          content: {application/json: {schema: {$ref: "#/components/schemas/RuleInFull"}}}
        "404": {$ref: "#/components/responses/Error"}
  /api/v1/alarms:
    get:
      summary: The alarms that are raised now
      responses:
        "200":
          description: At most 100 of a rule and 500 in all are listed
          content:
            application/json:
              schema:
                type: object
                required: [raised, alarms]
                properties: {raised: {type: integer}, alarms: {type: array, items: {$ref: "#/components/schemas/Alarm"}}}
  /api/v1/overview:
    get:
      summary: The broker's main counters
      responses:
        "200":
          description: Messages and bytes are totals since `started`
          content: {application/json: {schema: {$ref: "#/components/schemas/Overview"}}}
  /api/v1/topics:
    get:
      summary: The tree of topics. Asking makes the server note topics for the next five minutes
      parameters:
        - {name: open, in: query, description: A branch to list the children of, schema: {type: array, items: {type: string}}}
        - {name: open_up_to, in: query, description: Also those with at most this many topics, schema: {type: integer}, example: 20}
        - {name: search, in: query, description: List instead the topics that contain this, schema: {type: string}}
      responses:
        "200":
          description: Retained topics, and those heard after `since`
          content:
            application/json:
              schema:
                type: object
                required: [since, time, topics, sampling, forgotten, root]
                properties:
                  topics: {type: integer}
                  sampling: {type: boolean, description: Messages or topics are being left out}
                  root: {$ref: "#/components/schemas/Branch"}
        "400": {$ref: "#/components/responses/Error"}
  /api/v1/topic:
    get:
      summary: The last messages on one topic of that tree
      parameters: [{name: name, in: query, required: true, schema: {type: string}, example: plant/oven}]
      responses:
        "200":
          description: Oldest first
          content:
            application/json:
              schema:
                type: object
                required: [topic, recent]
                properties: {recent: {type: array, items: {$ref: "#/components/schemas/Message"}}}
        "404": {$ref: "#/components/responses/Error"}
  /api/v1/record:
    get:
      summary: Stream a capture, in the order and with the times that the rules see
      parameters:
        - {name: topic, in: query, description: "A filter; # by default", schema: {type: array, items: {type: string}}}
      responses:
        "200": {description: A message a line, content: {application/x-ndjson: {schema: {type: string}}}}
        "400": {$ref: "#/components/responses/Error"}
  /api/v1/clients:
    get:
      summary: Every session, connected or not
      responses:
        "200":
          description: In no order
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Client"}}}}
  /api/v1/clients/{id}:
    delete:
      summary: Disconnect a client
      parameters: [{name: id, in: path, required: true, schema: {type: string}, example: plc-7}]
      responses:
        "200": {$ref: "#/components/responses/Result"}
        "404": {$ref: "#/components/responses/Error"}
  /api/v1/sessions/{id}:
    delete:
      summary: Disconnect a client, and delete its session
      parameters: [{name: id, in: path, required: true, schema: {type: string}, example: plc-7}]
      responses:
        "200": {$ref: "#/components/responses/Result"}
        "404": {$ref: "#/components/responses/Error"}
  /api/v1/channels:
    get:
      summary: Every channel, with its latencies since the start
      responses:
        "200":
          description: The default channel comes first
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Channel"}}}}
  /api/v1/bridges:
    get:
      summary: Every bridge, with its backlog
      responses:
        "200":
          description: As configured
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Bridge"}}}}
  /api/v1/backup:
    get:
      summary: A consistent copy of the store
      responses:
        "200": {description: To be saved as weir.db in an empty data folder, content: {application/vnd.sqlite3: {}}}
        "409": {$ref: "#/components/responses/Error"}
        "500": {$ref: "#/components/responses/Error"}
  /api/v1/cluster:
    get:
      summary: The nodes, and the operators and flows on them
      responses:
        "200":
          description: As this node sees them. A server on its own has `clustered` false and no nodes
          content: {application/json: {schema: {$ref: "#/components/schemas/Cluster"}}}
  /api/v1/cluster/objects:
    get:
      summary: Fetch a named object, or list the names under a prefix
      parameters:
        - {name: name, in: query, schema: {type: string, default: /}}
        - {name: raw, in: query, description: Give the stored bytes, schema: {type: string}}
      responses:
        "200": {description: The object or listing, content: {text/plain: {}, application/octet-stream: {}}}
        "404": {$ref: "#/components/responses/Error"}
        "429": {$ref: "#/components/responses/Error"}
        "503": {$ref: "#/components/responses/Error"}
  /api/v1/cluster/nodes/{name}:
    delete:
      summary: Forget a node that has gone for good
      parameters: [{name: name, in: path, required: true, schema: {type: string}, example: plant-c}]
      responses:
        "200": {$ref: "#/components/responses/Result"}
        "404": {$ref: "#/components/responses/Error"}
        "409": {$ref: "#/components/responses/Error"}
  /api/v1/offload:
    get:
      summary: The udp() sources, and what of them runs in the kernel
      responses:
        "200": {description: What `weir offload status --json` prints, content: {application/json: {schema: {type: object}}}}
        "500": {$ref: "#/components/responses/Error"}
  /api/v1/offload/interfaces/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}, example: weir-example0}]
    put:
      summary: Attach the eBPF program to a network interface
      responses:
        "200": {$ref: "#/components/responses/Result"}
        "409": {$ref: "#/components/responses/Error"}
    delete:
      summary: Detach it
      responses:
        "200": {$ref: "#/components/responses/Result"}
        "409": {$ref: "#/components/responses/Error"}
  /healthz:
    get:
      summary: Whether the server can store messages
      security: []
      responses:
        "200": {description: It can, content: {text/plain: {}}}
        "503": {description: The store is full or cannot be written, content: {text/plain: {}}}
  /metrics:
    get:
      summary: Prometheus metrics. From loopback they need no token
      security: [{}, {token: []}]
      responses:
        "200": {description: Each metric has its help line, content: {text/plain: {}}}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "The file `token` in the data folder. Without it, the answer is 401"}
  requestBodies:
    Sql:
      required: true
      content: {text/plain: {schema: {type: string}, example: "SELECT 1 AS one"}}
  responses:
    Result:
      description: Done
      content: {application/json: {schema: {type: object, required: [result], properties: {result: {type: string}}}}}
    Error:
      description: Why not
      content: {application/json: {schema: {type: object, required: [error], properties: {error: {type: string}}}}}
  schemas:
    Span:
      type: object
      description: A stretch of the SQL, in bytes of UTF-8
      required: [offset, length]
      properties: {offset: {type: integer}, length: {type: integer}}
    Check:
      type: object
      required: [ok, statements]
      properties:
        ok: {type: boolean}
        error: {type: string}
        at: {$ref: "#/components/schemas/Span"}
        statements:
          type: array
          items:
            type: object
            required: [statement]
            properties:
              statement: {enum: [select, create, drop, pause, resume, show, explain]}
              kind: {enum: [stream, table, rule, function]}
              name: {type: string}
              query: {$ref: "#/components/schemas/Span"}
    Rule:
      type: object
      required: [name, file, state, rows_in, rows_out, rejected]
      properties:
        name: {type: string}
        file: {type: [string, "null"], description: Null if it was made through the API}
        state: {type: string, examples: [running, paused]}
        rows_in: {type: integer}
        rows_out: {type: integer}
        rejected: {type: object, required: [unparsable, late, future], additionalProperties: {type: integer}}
        sink: {type: object, description: The queue of a rule that writes files or calls a webhook}
        elastic: {type: object, description: The replicas of a rule that has a latency}
    RuleInFull:
      allOf: [{$ref: "#/components/schemas/Rule"}]
      required: [sql, why_quiet, operators, watermark, held_back_by, missing_fields, rejected_samples]
      properties:
        sql: {type: string}
        into: {type: array, items: {type: string}}
        why_quiet: {type: array, items: {type: string}}
        watermark: {type: [string, "null"], format: date-time}
        held_back_by: {type: [string, "null"]}
        missing_fields: {type: array, items: {type: object, required: [field, rows, never_seen, nearest]}}
        rejected_samples: {type: array, items: {type: object, required: [reason, detail, source, payload, arrival]}}
        operators:
          type: array
          description: Each comes after its inputs, which it names by their place in this array
          items:
            type: object
            required: [operator, inputs, rows_in, rows_out, held, evicted, dropped]
            properties: {operator: {type: string}, inputs: {type: array, items: {type: integer}}}
            additionalProperties: {type: integer}
    Alarm:
      type: object
      required: [rule, kind, since, paused, key, row]
      properties:
        rule: {type: string}
        kind: {enum: [condition, silent]}
        since: {type: [string, "null"], format: date-time, description: Null if a restart or a change to the rule lost it}
        paused: {type: boolean}
        key: {type: object, description: The values of ALARM BY}
        row: {type: object, description: "What the rule keeps of the key's latest row, each value cut to 256 bytes"}
    Overview:
      type: object
      required: [version, started, time, mqtt, messages_received, messages_sent, messages_denied, messages_refused,
                 messages_dropped, bytes_received, bytes_sent, clients_connected, sessions, subscriptions,
                 retained_messages, queued_messages, queued_bytes, store_bytes, store_full]
      properties:
        version: {type: string}
        started: {type: string, format: date-time}
        time: {type: string, format: date-time}
        mqtt: {type: string, description: The first listener's address}
        store_full: {type: boolean}
      additionalProperties: {type: integer}
    Branch:
      type: object
      required: [branches]
      properties:
        name: {type: string}
        path: {type: string}
        topics: {type: integer, description: Here and below}
        messages: {type: integer, description: Here and below}
        last: {$ref: "#/components/schemas/Message"}
        branches: {type: integer, description: "How many children it has, listed or not"}
        children: {type: array, items: {$ref: "#/components/schemas/Branch"}}
    Message:
      type: object
      required: [time, size, cut, qos, retain]
      properties:
        time: {type: string, format: date-time}
        payload: {type: string}
        payload_base64: {type: string, description: In place of a payload that is not UTF-8}
        size: {type: integer}
        cut: {type: boolean, description: Only the start of the payload is given}
        qos: {enum: [0, 1, 2]}
        retain: {type: boolean}
    Client:
      type: object
      required: [client_id, username, address, connected, persistent, protocol_version, since, subscriptions, queued,
                 queued_bytes, in_flight, dropped]
      properties:
        client_id: {type: string}
        username: {type: string}
        address: {type: string}
        connected: {type: boolean}
        persistent: {type: boolean}
        since: {type: string, format: date-time, description: When it last connected or disconnected}
      additionalProperties: {type: integer}
    Channel:
      type: object
      required: [name, deadline, overflow, delivered, late, refused, dropped, scheduled, failure_rate, p50, p99, latency]
      properties:
        name: {type: string}
        deadline: {type: [string, "null"], examples: [10ms]}
        overflow: {enum: [oldest, refuse, latest]}
        p50: {type: [string, "null"], examples: ["<= 250us"]}
        p99: {type: [string, "null"]}
        latency:
          type: array
          items:
            type: object
            required: [up_to_seconds, count]
            properties: {up_to_seconds: {type: [number, "null"]}, count: {type: integer}}
      additionalProperties: {type: number}
    Bridge:
      type: object
      required: [name, url, connected, queued, queued_bytes, sent, received, refused, dropped, error]
      properties: {name: {type: string}, url: {type: string}, connected: {type: boolean}, error: {type: string}}
      additionalProperties: {type: integer}
    Cluster:
      type: object
      required: [clustered, node, nodes]
      properties:
        clustered: {type: boolean}
        node: {type: [string, "null"], description: This node's name}
        nodes:
          type: array
          items:
            type: object
            required: [name, role, up, state]
            properties:
              up: {type: boolean}
              coordinates: {type: array, items: {type: number}, description: In milliseconds}
        operators: {type: array, items: {type: object, required: [id, rule, rules, operator, node, state, why]}}
        flows: {type: array, items: {type: object, required: [from, to, rule, bytes_per_second, backlog]}}
