version: "2"

linters:
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  exclusions:
    presets: [std-error-handling]
  settings:
    depguard:
      rules:
        whatsmeow:
          files: ["!**/waclient/**", "!**/internal/watest/**", "!**/bench/**", "!$test"]
          deny: [{ pkg: go.mau.fi, desc: only waclient speaks to whatsmeow }]
        mcp:
          files: ["!**/channel/*.go", "!$test"]
          deny: [{ pkg: github.com/modelcontextprotocol, desc: only channel speaks MCP }]
        sql:
          files: ["!**/store/**", "!**/waclient/**", "!**/bench/**", "!$test"]
          deny: [{ pkg: database/sql, desc: only store has SQL }]
        loopback:
          files: ["!**/internal/watest/**", "!**/demo/**", "!**/bench/**", "!$test"]
          deny: [{ pkg: whatsapp-channel/internal/watest, desc: the loopback server is no part of the product }]
        # A package imports only from the layers below its own: see docs/architecture.md.
        layer2:
          list-mode: lax
          files: ["**/channel/*.go", "**/internal/agent/*.go", "**/internal/setup/*.go", "**/internal/check/*.go", "!$test"]
          deny: [{ pkg: whatsapp-channel/, desc: not in a lower layer }]
          allow:
            - whatsapp-channel/internal/holder
            - whatsapp-channel/internal/oauth
            - whatsapp-channel/internal/ops
            - whatsapp-channel/internal/hub
            - whatsapp-channel/internal/delivery
            - whatsapp-channel/internal/worker
            - whatsapp-channel/internal/session
            - whatsapp-channel/internal/claudecode
            - whatsapp-channel/relay
            - whatsapp-channel/internal/outbox
            - whatsapp-channel/waclient
            - whatsapp-channel/access
            - whatsapp-channel/store
            - whatsapp-channel/internal/grant
            - whatsapp-channel/internal/turn
            - whatsapp-channel/internal/markup
            - whatsapp-channel/internal/voice
            - whatsapp-channel/internal/upgrade
            - whatsapp-channel/internal/media
            - whatsapp-channel/internal/backoff
            - whatsapp-channel/internal/chat
            - whatsapp-channel/internal/config
            - whatsapp-channel/internal/durable
            - whatsapp-channel/internal/proc
        layer3:
          list-mode: lax
          files: ["**/internal/holder/*.go", "**/internal/oauth/*.go", "!$test"]
          deny: [{ pkg: whatsapp-channel/, desc: not in a lower layer }]
          allow:
            - whatsapp-channel/internal/ops
            - whatsapp-channel/internal/hub
            - whatsapp-channel/internal/delivery
            - whatsapp-channel/internal/worker
            - whatsapp-channel/internal/session
            - whatsapp-channel/internal/claudecode
            - whatsapp-channel/relay
            - whatsapp-channel/internal/outbox
            - whatsapp-channel/waclient
            - whatsapp-channel/access
            - whatsapp-channel/store
            - whatsapp-channel/internal/grant
            - whatsapp-channel/internal/turn
            - whatsapp-channel/internal/markup
            - whatsapp-channel/internal/voice
            - whatsapp-channel/internal/upgrade
            - whatsapp-channel/internal/media
            - whatsapp-channel/internal/backoff
            - whatsapp-channel/internal/chat
            - whatsapp-channel/internal/config
            - whatsapp-channel/internal/durable
            - whatsapp-channel/internal/proc
        layer4:
          list-mode: lax
          files: ["**/internal/ops/*.go", "!$test"]
          deny: [{ pkg: whatsapp-channel/, desc: not in a lower layer }]
          allow:
            - whatsapp-channel/internal/hub
            - whatsapp-channel/internal/delivery
            - whatsapp-channel/internal/worker
            - whatsapp-channel/internal/session
            - whatsapp-channel/internal/claudecode
            - whatsapp-channel/relay
            - whatsapp-channel/internal/outbox
            - whatsapp-channel/waclient
            - whatsapp-channel/access
            - whatsapp-channel/store
            - whatsapp-channel/internal/grant
            - whatsapp-channel/internal/turn
            - whatsapp-channel/internal/markup
            - whatsapp-channel/internal/voice
            - whatsapp-channel/internal/upgrade
            - whatsapp-channel/internal/media
            - whatsapp-channel/internal/backoff
            - whatsapp-channel/internal/chat
            - whatsapp-channel/internal/config
            - whatsapp-channel/internal/durable
            - whatsapp-channel/internal/proc
        layer5:
          list-mode: lax
          files: ["**/internal/hub/*.go", "!$test"]
          deny: [{ pkg: whatsapp-channel/, desc: not in a lower layer }]
          allow:
            - whatsapp-channel/internal/delivery
            - whatsapp-channel/internal/worker
            - whatsapp-channel/internal/session
            - whatsapp-channel/internal/claudecode
            - whatsapp-channel/relay
            - whatsapp-channel/internal/outbox
            - whatsapp-channel/waclient
            - whatsapp-channel/access
            - whatsapp-channel/store
            - whatsapp-channel/internal/grant
            - whatsapp-channel/internal/turn
            - whatsapp-channel/internal/markup
            - whatsapp-channel/internal/voice
            - whatsapp-channel/internal/upgrade
            - whatsapp-channel/internal/media
            - whatsapp-channel/internal/backoff
            - whatsapp-channel/internal/chat
            - whatsapp-channel/internal/config
            - whatsapp-channel/internal/durable
            - whatsapp-channel/internal/proc
        layer6:
          list-mode: lax
          files: ["**/internal/delivery/*.go", "**/internal/worker/*.go", "!$test"]
          deny: [{ pkg: whatsapp-channel/, desc: not in a lower layer }]
          allow:
            - whatsapp-channel/internal/session
            - whatsapp-channel/internal/claudecode
            - whatsapp-channel/relay
            - whatsapp-channel/internal/outbox
            - whatsapp-channel/waclient
            - whatsapp-channel/access
            - whatsapp-channel/store
            - whatsapp-channel/internal/grant
            - whatsapp-channel/internal/turn
            - whatsapp-channel/internal/markup
            - whatsapp-channel/internal/voice
            - whatsapp-channel/internal/upgrade
            - whatsapp-channel/internal/media
            - whatsapp-channel/internal/backoff
            - whatsapp-channel/internal/chat
            - whatsapp-channel/internal/config
            - whatsapp-channel/internal/durable
            - whatsapp-channel/internal/proc
        layer7:
          list-mode: lax
          files: ["**/internal/session/*.go", "!$test"]
          deny: [{ pkg: whatsapp-channel/, desc: not in a lower layer }]
          allow:
            - whatsapp-channel/internal/claudecode
            - whatsapp-channel/relay
            - whatsapp-channel/internal/outbox
            - whatsapp-channel/waclient
            - whatsapp-channel/access
            - whatsapp-channel/store
            - whatsapp-channel/internal/grant
            - whatsapp-channel/internal/turn
            - whatsapp-channel/internal/markup
            - whatsapp-channel/internal/voice
            - whatsapp-channel/internal/upgrade
            - whatsapp-channel/internal/media
            - whatsapp-channel/internal/backoff
            - whatsapp-channel/internal/chat
            - whatsapp-channel/internal/config
            - whatsapp-channel/internal/durable
            - whatsapp-channel/internal/proc
        layer8:
          list-mode: lax
          files: ["**/internal/claudecode/*.go", "!$test"]
          deny: [{ pkg: whatsapp-channel/, desc: not in a lower layer }]
          allow:
            - whatsapp-channel/relay
            - whatsapp-channel/internal/outbox
            - whatsapp-channel/waclient
            - whatsapp-channel/access
            - whatsapp-channel/store
            - whatsapp-channel/internal/grant
            - whatsapp-channel/internal/turn
            - whatsapp-channel/internal/markup
            - whatsapp-channel/internal/voice
            - whatsapp-channel/internal/upgrade
            - whatsapp-channel/internal/media
            - whatsapp-channel/internal/backoff
            - whatsapp-channel/internal/chat
            - whatsapp-channel/internal/config
            - whatsapp-channel/internal/durable
            - whatsapp-channel/internal/proc
        layer9:
          list-mode: lax
          files: ["**/relay/*.go", "!$test"]
          deny: [{ pkg: whatsapp-channel/, desc: not in a lower layer }]
          allow:
            - whatsapp-channel/internal/outbox
            - whatsapp-channel/waclient
            - whatsapp-channel/access
            - whatsapp-channel/store
            - whatsapp-channel/internal/grant
            - whatsapp-channel/internal/turn
            - whatsapp-channel/internal/markup
            - whatsapp-channel/internal/voice
            - whatsapp-channel/internal/upgrade
            - whatsapp-channel/internal/media
            - whatsapp-channel/internal/backoff
            - whatsapp-channel/internal/chat
            - whatsapp-channel/internal/config
            - whatsapp-channel/internal/durable
            - whatsapp-channel/internal/proc
        layer10:
          list-mode: lax
          files: ["**/internal/outbox/*.go", "!$test"]
          deny: [{ pkg: whatsapp-channel/, desc: not in a lower layer }]
          allow:
            - whatsapp-channel/waclient
            - whatsapp-channel/access
            - whatsapp-channel/store
            - whatsapp-channel/internal/grant
            - whatsapp-channel/internal/turn
            - whatsapp-channel/internal/markup
            - whatsapp-channel/internal/voice
            - whatsapp-channel/internal/upgrade
            - whatsapp-channel/internal/media
            - whatsapp-channel/internal/backoff
            - whatsapp-channel/internal/chat
            - whatsapp-channel/internal/config
            - whatsapp-channel/internal/durable
            - whatsapp-channel/internal/proc
        layer11:
          list-mode: lax
          files: ["**/waclient/*.go", "**/access/*.go", "**/store/*.go", "**/internal/grant/*.go", "**/internal/turn/*.go", "**/internal/markup/*.go", "**/internal/voice/*.go", "**/internal/upgrade/*.go", "**/internal/media/*.go", "!$test"]
          deny: [{ pkg: whatsapp-channel/, desc: not in a lower layer }]
          allow:
            - whatsapp-channel/internal/backoff
            - whatsapp-channel/internal/chat
            - whatsapp-channel/internal/config
            - whatsapp-channel/internal/durable
            - whatsapp-channel/internal/proc
        layer12:
          list-mode: lax
          files: ["**/internal/backoff/*.go", "**/internal/chat/*.go", "**/internal/config/*.go", "**/internal/durable/*.go", "**/internal/proc/*.go", "!$test"]
          deny: [{ pkg: whatsapp-channel/, desc: not in a lower layer }]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
