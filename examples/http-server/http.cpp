#include "http.hpp"

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include <array>
#include <cstddef>
#include <ctime>

namespace http = boost::beast::http;

constexpr std::size_t kMaxHeaderBytes = 8 << 10;
constexpr std::size_t kMaxBodyBytes = 1 << 20;

struct RequestParser::State {
  http::request_parser<http::string_body> parser;
  std::size_t consumed = 0;
};

RequestParser::RequestParser() : state_(std::make_unique<State>()) {
  state_->parser.header_limit(kMaxHeaderBytes);
  state_->parser.body_limit(kMaxBodyBytes);
}

RequestParser::~RequestParser() = default;

bool RequestParser::consume(std::string& input) {
  auto& [parser, consumed] = *state_;
  while (!input.empty() && !parser.is_done()) {
    const bool inHeader = !parser.is_header_done();
    boost::beast::error_code error;
    const std::size_t used = parser.put(boost::asio::buffer(input), error);
    input.erase(0, used);
    consumed += used;

    // Beast's own limits miss a header that comes in pieces, and a chunk's size line that never ends.
    const bool needsMore = error == http::error::need_more;
    const std::size_t size = consumed + (needsMore ? input.size() : 0);
    if (error == http::error::header_limit || (inHeader && size > kMaxHeaderBytes))
      throw BadRequest(431, "the header is too large");
    // A recent Beast does give up on such a line, but calls it malformed.
    const bool endlessLine =
        error == http::error::bad_chunk_extension && input.find("\r\n", 2) == std::string::npos;
    if (error == http::error::body_limit || endlessLine || size > 2 * kMaxBodyBytes)
      throw BadRequest(413, "the body is too large");
    if (needsMore) break;
    if (error) throw BadRequest(400, error.message());
  }
  return parser.is_done();
}

bool RequestParser::expectsContinue() const {
  const auto& message = state_->parser.get();
  return state_->parser.is_header_done() && message.version() >= 11 &&
         boost::beast::iequals(message[http::field::expect], "100-continue");
}

Request RequestParser::take() {
  auto& message = state_->parser.get();
  return {.method = std::string(message.method_string()),
          .target = std::string(message.target()),
          .body = std::move(message.body()),
          .keepAlive = message.keep_alive()};
}

namespace {

std::string currentDate() {
  const std::time_t now = std::time(nullptr);
  std::tm fields{};
  std::array<char, 32> text{};
  return {text.data(),
          std::strftime(text.data(), text.size(), "%a, %d %b %Y %T GMT", gmtime_r(&now, &fields))};
}

}  // namespace

std::string serialize(const Response& response, const Request& request) {
  std::string text = "HTTP/1.1 ";
  text += std::to_string(response.status) + ' ';
  text += std::string(http::obsolete_reason(http::int_to_status(response.status)));
  text += "\r\nDate: " + currentDate();
  text += "\r\nContent-Length: " + std::to_string(response.body.size());
  text += request.keepAlive ? "\r\nConnection: keep-alive\r\n" : "\r\nConnection: close\r\n";
  text += response.headers + "\r\n";
  if (request.method != "HEAD") text += response.body;
  return text;
}
