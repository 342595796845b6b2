#include <algorithm>

#include "agent/link.hpp"

namespace farside::services {
namespace {

/// What the calls of one dialer share.
struct Search {
  std::vector<Dialer> candidates;
  /// A port may belong to something that never answers, and the service may have come up at
  /// another meanwhile. It grows, so that a service under load is waited for in the end.
  Duration timeout = std::chrono::milliseconds(500);
  /// A refusal stays the reason, since the service gives up on this node and goes.
  absl::Status last_error = absl::UnavailableError(
      "nothing answers at any of the step's ports; that node's ranks have not called join(), its "
      "name does not resolve, or a firewall blocks the ports from 20000 to 29999");
};

class SearchingLink final : public Link {
 public:
  SearchingLink(EventLoop& loop, std::shared_ptr<Search> search, Handlers handlers)
      : search_(std::move(search)),
        handlers_(std::make_shared<Handlers>(std::move(handlers))),
        timer_(loop) {
    for (const Dialer& dial : search_->candidates) {
      const std::size_t index = links_.size();
      links_.push_back(dial({[this, index](const auto& response) { receive(index, response); },
                             [this, index](const auto& status) { closed(index, status); }}));
    }
    timer_.start(search_->timeout, [this] {
      search_->timeout = std::min<Duration>(search_->timeout * 3 / 2, std::chrono::seconds(15));
      end(search_->last_error);
    });
  }

  void send(Sent request) override {
    for (const auto& link : links_) {
      if (link) link->send(request);
    }
  }

 private:
  void receive(std::size_t index, const v1::AttachResponse& response) {
    if (!std::exchange(found_, true)) {
      timer_.cancel();
      std::swap(links_.front(), links_[index]);
      links_.resize(1);
    }
    std::shared_ptr(handlers_)->receive(response);
  }

  void closed(std::size_t index, const absl::Status& status) {
    // Only a service that has taken the key gives these answers.
    if (found_ || absl::IsAlreadyExists(status) || absl::IsPermissionDenied(status)) {
      return end(status);
    }
    if (absl::IsUnauthenticated(status)) {
      search_->last_error = absl::UnavailableError(
          "a service there refuses the job's key; all nodes need the same token, from a "
          "shared home folder or FARSIDE_TOKEN");
    }
    if (absl::IsResourceExhausted(status)) {
      search_->last_error = absl::UnavailableError(status.message());
    }
    links_[index].reset();
    if (std::none_of(links_.begin(), links_.end(), [](auto& link) { return link != nullptr; })) {
      end(search_->last_error);
    }
  }

  /// The handler may destroy this link, and with it what `status` refers to.
  void end(const absl::Status& status) { std::shared_ptr(handlers_)->closed(absl::Status(status)); }

  std::shared_ptr<Search> search_;
  std::shared_ptr<Handlers> handlers_;
  Timer timer_;
  std::vector<std::unique_ptr<Link>> links_;
  bool found_ = false;
};

}  // namespace

Dialer searching_dialer(EventLoop& loop, std::vector<Dialer> candidates) {
  auto search = std::make_shared<Search>(Search{std::move(candidates)});
  return [&loop, search](Link::Handlers handlers) {
    return std::make_unique<SearchingLink>(loop, search, std::move(handlers));
  };
}

}  // namespace farside::services
