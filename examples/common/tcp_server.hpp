#pragma once

#include <coexec/io/stream.hpp>

#include <chrono>
#include <functional>

// Serves one client, for whom it should wait no longer than `timeout`.
using ConnectionHandler =
    std::function<coexec::Task<>(coexec::io::Stream& client, std::chrono::milliseconds timeout)>;

// A server's whole main(): reads the options, prints the port, and runs `serve` for each connection, on an
// IoExecutor. On SIGTERM or SIGINT it stops listening, asks every handler to stop, and waits for them.
int runTcpServer(int argc, char** argv, const ConnectionHandler& serve);
