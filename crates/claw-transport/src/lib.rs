//! WebSocket and HTTP for chat adapters, in both directions, with reconnects, liveness and proxies.
