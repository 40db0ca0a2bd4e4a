openapi: 3.1.0
info:
  title: skillbus gateway
  version: "1"
  description: Ask agents, follow sessions and answer approvals. Readers skip fields and types of event that they do not know.
security:
  - bearer: []
paths:
  /v1/apps/{app}/sessions/{session}/requests:
    parameters:
      - $ref: "#/components/parameters/app"
      - $ref: "#/components/parameters/session"
    post:
      operationId: submit
      summary: Store a request, and wait for its reply
      description: The wait ends early, with 202, when a call needs approval. A request goes on whether or not anybody waits.
      parameters:
        - name: wait
          in: query
          description: Seconds to wait. The default is 55, or 0 for a batch request.
          schema: {type: number, minimum: 0, maximum: 600}
        - name: batch
          in: query
          description: Run only on capacity that chat leaves free.
          schema: {type: boolean, default: false}
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/traceparent"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Request"}}
          text/plain: {schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Reply"}
        "202": {$ref: "#/components/responses/Pending"}
        default: {$ref: "#/components/responses/Error"}
  /v1/apps/{app}/sessions/{session}/requests/{request}:
    parameters:
      - $ref: "#/components/parameters/app"
      - $ref: "#/components/parameters/session"
      - $ref: "#/components/parameters/request"
    get:
      operationId: poll
      summary: Get the reply to a request, or to a task by its call's id
      parameters:
        - name: wait
          in: query
          description: Seconds to wait.
          schema: {type: number, minimum: 0, maximum: 600, default: 0}
      responses:
        "200": {$ref: "#/components/responses/Reply"}
        "202": {$ref: "#/components/responses/Pending"}
        default: {$ref: "#/components/responses/Error"}
  /v1/apps/{app}/sessions/{session}/requests/{request}/cancel:
    parameters:
      - $ref: "#/components/parameters/app"
      - $ref: "#/components/parameters/session"
      - $ref: "#/components/parameters/request"
    post:
      operationId: cancel
      summary: End a request, running or queued
      responses:
        "202": {$ref: "#/components/responses/Stored"}
        default: {$ref: "#/components/responses/Error"}
  /v1/apps/{app}/sessions/{session}/requests/{request}/feedback:
    parameters:
      - $ref: "#/components/parameters/app"
      - $ref: "#/components/parameters/session"
      - $ref: "#/components/parameters/request"
    post:
      operationId: feedback
      summary: Rate a reply
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Feedback"}}}
      responses:
        "202": {$ref: "#/components/responses/Stored"}
        default: {$ref: "#/components/responses/Error"}
  /v1/apps/{app}/sessions/{session}/calls/{call}/approve:
    parameters:
      - $ref: "#/components/parameters/app"
      - $ref: "#/components/parameters/session"
      - $ref: "#/components/parameters/call"
    post:
      operationId: approve
      summary: Let a call run
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Decision"}}}
      responses:
        "202": {$ref: "#/components/responses/Stored"}
        default: {$ref: "#/components/responses/Error"}
  /v1/apps/{app}/sessions/{session}/calls/{call}/deny:
    parameters:
      - $ref: "#/components/parameters/app"
      - $ref: "#/components/parameters/session"
      - $ref: "#/components/parameters/call"
    post:
      operationId: deny
      summary: Refuse a call
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Decision"}}}
      responses:
        "202": {$ref: "#/components/responses/Stored"}
        default: {$ref: "#/components/responses/Error"}
  /v1/apps/{app}/sessions/{session}/calls/{call}/cancel:
    parameters:
      - $ref: "#/components/parameters/app"
      - $ref: "#/components/parameters/session"
      - $ref: "#/components/parameters/call"
    post:
      operationId: cancelTask
      summary: Stop a task
      responses:
        "202": {$ref: "#/components/responses/Stored"}
        default: {$ref: "#/components/responses/Error"}
  /v1/apps/{app}/sessions/{session}/calls/{call}/complete:
    parameters:
      - $ref: "#/components/parameters/app"
      - $ref: "#/components/parameters/session"
      - $ref: "#/components/parameters/call"
    post:
      operationId: complete
      summary: Finish a call that its skill left pending; not for end users
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Completion"}}}
      responses:
        "202": {$ref: "#/components/responses/Stored"}
        default: {$ref: "#/components/responses/Error"}
  /v1/apps/{app}/sessions/{session}:
    parameters:
      - $ref: "#/components/parameters/app"
      - $ref: "#/components/parameters/session"
    delete:
      operationId: erase
      summary: Remove the session from every store
      responses:
        "202": {$ref: "#/components/responses/Stored"}
        default: {$ref: "#/components/responses/Error"}
  /v1/apps/{app}/sessions/{session}/events:
    parameters:
      - $ref: "#/components/parameters/app"
      - $ref: "#/components/parameters/session"
    get:
      operationId: events
      summary: Follow the session
      parameters:
        - name: Last-Event-ID
          in: header
          description: Go on after this event. It takes the place of after.
          schema: {type: string}
        - name: after
          in: query
          description: The id of an event, 0 for all, or now.
          schema: {type: string, default: "0"}
        - name: deltas
          in: query
          schema: {type: boolean, default: true}
      responses:
        "200":
          description: Server-sent events. Each is an Event named by its type, a Delta named delta, or an Error named error.
          content: {text/event-stream: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/models:
    get:
      operationId: listModels
      summary: List the app's agents
      parameters:
        - $ref: "#/components/parameters/OpenAI-Project"
      responses:
        "200":
          description: The agents.
          content: {application/json: {schema: {$ref: "#/components/schemas/Models"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/models/{model}:
    get:
      operationId: getModel
      summary: Look up one agent
      parameters:
        - {name: model, in: path, required: true, schema: {type: string}}
        - $ref: "#/components/parameters/OpenAI-Project"
      responses:
        "200":
          description: The agent.
          content: {application/json: {schema: {$ref: "#/components/schemas/Model"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/chat/completions:
    post:
      operationId: createChatCompletion
      summary: Ask an agent as one would ask OpenAI
      parameters:
        - $ref: "#/components/parameters/OpenAI-Project"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/traceparent"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ChatRequest"}}}
      responses:
        "200":
          description: The answer, or with stream its chunks.
          content:
            application/json: {schema: {$ref: "#/components/schemas/ChatAnswer"}}
            text/event-stream: {schema: {type: string}}
        default: {$ref: "#/components/responses/Error"}
  /v1/openapi.json:
    get:
      operationId: openAPI
      summary: This document
      security: []
      responses:
        "200":
          description: The document.
          content: {application/json: {schema: {type: object}}}
webhooks:
  event:
    post:
      summary: An event, signed by Standard Webhooks
      security: []
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Delivery"}}}
      responses:
        2XX: {description: Taken. After any other answer the event is sent again.}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer, description: "An app's key, an operator's key or an end user's JWT."}
  parameters:
    app: {name: app, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    session: {name: session, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    request: {name: request, in: path, required: true, schema: {type: string}}
    call: {name: call, in: path, required: true, schema: {type: string}}
    Idempotency-Key: {name: Idempotency-Key, in: header, description: Makes the request safe to send again., schema: {type: string}}
    traceparent: {name: traceparent, in: header, description: Continues a W3C trace., schema: {type: string}}
    OpenAI-Project: {name: OpenAI-Project, in: header, description: The app that an operator means., schema: {type: string, default: default}}
  responses:
    Reply:
      description: The reply. Its status says how the turn ended.
      content: {application/json: {schema: {$ref: "#/components/schemas/Event"}}}
    Pending:
      description: There is no reply yet.
      headers:
        Location: {description: Where to poll., schema: {type: string}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Pending"}}}
    Stored:
      description: The message is stored. The session's events say what came of it.
      content: {application/json: {schema: {$ref: "#/components/schemas/Stored"}}}
    Error:
      description: The request was refused, or could not be served.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  schemas:
    Name: {type: string, pattern: "^[A-Za-z0-9_-]{1,128}$"}
    EventType: {type: string, enum: [accepted, call_started, call_finished, approval_needed, approval_resolved, approval_refused, progress, reply]}
    Request:
      type: object
      properties:
        id: {type: string, description: "A repeat of one of the session's last 1,000 ids runs nothing again."}
        message: {type: string, description: "Required, unless skill is given."}
        history:
          type: array
          description: Turns that took place elsewhere, added to the session just before this one.
          items: {type: object, properties: {message: {type: string}, reply: {type: string}}}
        on_busy: {type: string, enum: [queue, reject, interrupt]}
        user: {$ref: "#/components/schemas/User"}
        stream: {type: boolean, description: "Put deltas on the session's event stream."}
        agent: {type: string}
        skill: {type: string, description: "Run this skill, with no model choosing."}
        arguments: {type: object}
        metadata: {type: object, description: "Returned on the reply."}
    User:
      type: object
      properties:
        id: {type: string}
        roles: {type: array, items: {type: string}}
        attributes: {}
    Decision:
      type: object
      properties:
        by: {$ref: "#/components/schemas/User"}
        reason: {type: string}
    Feedback:
      type: object
      required: [score]
      properties:
        score: {type: number}
        reason: {type: string}
    Completion:
      type: object
      required: [result]
      properties:
        result: {$ref: "#/components/schemas/Result"}
    Result:
      type: object
      required: [status]
      properties:
        status: {type: string, enum: [ok, error]}
        data: {}
        summary: {type: string}
        next_context: {type: object}
        error_code: {type: string}
        message: {type: string}
        suggestion: {type: string}
    Event:
      type: object
      required: [type]
      properties:
        type: {$ref: "#/components/schemas/EventType"}
        seq: {type: integer, description: "The event's id, in a stream or a webhook."}
        at: {type: string, format: date-time}
        request: {type: string}
        calls: {type: array, items: {$ref: "#/components/schemas/Call"}}
        call: {type: string}
        skill: {type: string}
        arguments: {}
        injected: {}
        user: {$ref: "#/components/schemas/User"}
        roles: {type: array, items: {type: string}, description: "Who may approve."}
        expires: {type: string, format: date-time}
        approved: {type: boolean}
        by: {$ref: "#/components/schemas/User"}
        text: {type: string}
        status: {type: string, enum: [ok, error, cancelled, rejected]}
        error: {$ref: "#/components/schemas/Problem"}
        usage: {$ref: "#/components/schemas/Usage"}
        metadata: {type: object}
        data: {description: "A direct skill's result, or a structured answer."}
        tasks: {type: array, items: {type: string}}
        parent: {type: string}
    Call:
      type: object
      required: [id, skill]
      properties:
        id: {type: string}
        skill: {type: string}
        arguments: {}
        error_code: {type: string}
    Usage:
      type: object
      required: [prompt_tokens, completion_tokens, total_tokens]
      properties:
        prompt_tokens: {type: integer}
        completion_tokens: {type: integer}
        total_tokens: {type: integer}
    Delta:
      type: object
      required: [request, attempt, offset, text]
      properties:
        request: {type: string}
        attempt: {type: integer, description: "A higher one starts the text again."}
        offset: {type: integer, description: "The UTF-8 bytes of this attempt's earlier deltas."}
        text: {type: string}
    Pending:
      type: object
      required: [status, session, request]
      properties:
        status: {type: string, enum: [pending]}
        session: {type: string}
        request: {type: string}
        approval: {$ref: "#/components/schemas/Event"}
    Stored:
      type: object
      required: [status]
      properties:
        status: {type: string, enum: [stored]}
    Problem:
      type: object
      required: [code, message]
      properties:
        code: {type: string}
        message: {type: string}
    Error:
      type: object
      required: [error]
      properties:
        error: {$ref: "#/components/schemas/Problem"}
    Delivery:
      type: object
      required: [type, timestamp, app, session, data]
      properties:
        type: {$ref: "#/components/schemas/EventType"}
        timestamp: {type: string, format: date-time}
        app: {type: string}
        session: {type: string}
        data: {$ref: "#/components/schemas/Event"}
    Model:
      type: object
      required: [id, object, created, owned_by]
      properties:
        id: {type: string}
        object: {type: string, enum: [model]}
        created: {type: integer}
        owned_by: {type: string}
    Models:
      type: object
      required: [object, data]
      properties:
        object: {type: string, enum: [list]}
        data: {type: array, items: {$ref: "#/components/schemas/Model"}}
    ChatRequest:
      type: object
      required: [model, messages]
      properties:
        model: {type: string, description: "An agent."}
        messages: {type: array, items: {$ref: "#/components/schemas/ChatMessage"}}
        stream: {type: boolean}
        stream_options: {type: object, properties: {include_usage: {type: boolean}}}
        user: {type: string}
        safety_identifier: {type: string}
        metadata: {type: object}
    ChatMessage:
      type: object
      properties:
        role: {type: string, enum: [system, developer, user, assistant, tool, function]}
        content: {description: "Text, or a list of parts of type text."}
    ChatAnswer:
      type: object
      required: [id, object, created, model, choices]
      properties:
        id: {type: string, description: "The request's id."}
        object: {type: string, enum: [chat.completion, chat.completion.chunk]}
        created: {type: integer}
        model: {type: string}
        choices: {type: array, items: {$ref: "#/components/schemas/Choice"}}
        usage: {$ref: "#/components/schemas/Usage"}
        skillbus: {$ref: "#/components/schemas/ChatDetails"}
    Choice:
      type: object
      required: [index, finish_reason]
      properties:
        index: {type: integer}
        message: {$ref: "#/components/schemas/ChatMessage"}
        delta: {$ref: "#/components/schemas/ChatMessage"}
        finish_reason: {type: [string, "null"]}
    ChatDetails:
      type: object
      required: [session]
      properties:
        session: {type: string}
        tasks: {type: array, items: {type: string}}
        approval: {$ref: "#/components/schemas/Event"}
        text: {type: string, description: "The final text of a stream that carried more than that."}
