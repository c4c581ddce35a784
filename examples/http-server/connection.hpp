#pragma once

#include <coexec/io/stream.hpp>

#include <chrono>

#include <functional>
#include "http.hpp"

using Router = std::function<coexec::Task<Response>(const Request&)>;

// Answers one client's requests in order. `timeout` bounds each silence between requests, the arrival of
// each request, and the sending of each response. Asked to stop, it first finishes a request that has begun.
coexec::Task<> serveHttp(coexec::io::Stream& client, std::chrono::milliseconds timeout, const Router& route);
