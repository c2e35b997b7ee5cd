#include "net/layer.h"

namespace weir::net {
namespace {

class Stack final : public Layer {
 public:
  Stack(std::unique_ptr<Layer> outer, std::unique_ptr<Layer> inner)
      : outer_(std::move(outer)), inner_(std::move(inner)) {}

  Result<> receive(std::string_view bytes, std::string& up, std::string& down) override {
    std::string between;
    std::string replies;
    const Result<> outer = outer_->receive(bytes, between, down);
    const Result<> inner = inner_->receive(between, up, replies);
    outer_->send(replies, down);
    return inner ? outer : inner;
  }

  void send(std::string_view bytes, std::string& down) override {
    std::string between;
    inner_->send(bytes, between);
    outer_->send(between, down);
  }

  void finish(std::string& down) override {
    std::string between;
    inner_->finish(between);
    outer_->send(between, down);
    outer_->finish(down);
  }

  std::optional<std::string> peer_name() const override { return outer_->peer_name(); }

 private:
  std::unique_ptr<Layer> outer_;
  std::unique_ptr<Layer> inner_;
};

}  // namespace

std::unique_ptr<Layer> stack_layers(std::unique_ptr<Layer> outer, std::unique_ptr<Layer> inner) {
  return std::make_unique<Stack>(std::move(outer), std::move(inner));
}

}  // namespace weir::net
