#include "launcher/local_link.hpp"

#include "control/local_call.hpp"

namespace farside::services {
namespace {

class LocalLink final : public Link {
 public:
  LocalLink(EventLoop& loop, Core& core, Handlers handlers)
      : loop_(loop),
        handlers_(std::make_shared<Handlers>(std::move(handlers))),
        call_(core, {.receive =
                         [this](const Response& response) {
                           post([response](const Handlers& to) { to.receive(*response); });
                         },
                     .closed =
                         [this](const absl::Status& status) {
                           post([status](const Handlers& to) { to.closed(status); });
                         }}) {}

  void send(Sent request) override { call_.request(*request); }

 private:
  template <class Task>
  void post(Task task) {
    post_if_alive(loop_, handlers_, std::move(task));
  }

  EventLoop& loop_;
  const std::shared_ptr<Handlers> handlers_;
  LocalCall call_;
};

}  // namespace

Dialer local_dialer(EventLoop& loop, const ControlServer& control) {
  return [&loop, &control](Link::Handlers handlers) {
    return std::make_unique<LocalLink>(loop, control.core(), std::move(handlers));
  };
}

}  // namespace farside::services
