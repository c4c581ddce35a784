// HTTP/1.1 messages as bytes, with no I/O.

#pragma once

#include <memory>
#include <stdexcept>
#include <string>

struct Request {
  std::string method;
  std::string target;
  std::string body;
  bool keepAlive = false;
};

struct Response {
  unsigned status = 200;
  std::string body{};
  std::string headers{};  // Whole lines, each with its CRLF.
};

struct BadRequest : std::runtime_error {
  BadRequest(unsigned code, const std::string& reason) : std::runtime_error(reason), status(code) {}
  unsigned status;
};

// Parses one request. Boost.Beast is slow to compile, so it stays out of this header.
class RequestParser {
 public:
  RequestParser();
  ~RequestParser();

  // Removes what it can use from the front of `input`, and returns true once the request is whole.
  // Throws BadRequest if it is malformed or too large.
  bool consume(std::string& input);
  // True if the client waits for "100 Continue" before it sends the body.
  bool expectsContinue() const;
  Request take();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

std::string serialize(const Response& response, const Request& request);
