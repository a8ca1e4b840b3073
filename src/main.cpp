#include <cstdio>

#include "base/failure.hpp"
#include "base/inherited.hpp"
#include "base/text.hpp"
#include "cli/arguments.hpp"

int main(int argc, char** argv) {
  using namespace rdmasan;
  prepare_own_process();
  try {
    return cli::parse({argv + 1, argv + argc})();
  } catch (const Failure& failure) {
    say(std::string("error: ") + failure.what());
    if (!failure.remedy().empty())
      std::fprintf(stderr, "  remedy: %s\n", printable(failure.remedy()).c_str());
    return failure.code();
  } catch (const std::exception& error) {
    say(std::string("error: ") + error.what());
    return exit_code::own_failure;
  }
}
