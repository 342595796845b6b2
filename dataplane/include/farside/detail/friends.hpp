#pragma once

// Classes of the library that public ones name as friends. Declared among those, they would be
// exported with them.
namespace farside {

class Dispatcher;
class PacketStore;
class TagMatcher;

}  // namespace farside
