#include "shim/runtime/interpreter.hpp"

#include "shim/runtime/originals.hpp"

namespace rdmasan::shim {

bool bind_interpreter(const link_map& module, Interpreter& python) {
  const auto bind = [&]<class Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(symbol_in(module, name));
    return function != nullptr;
  };
  // Some functions were exported under a name with an underscore before they were made public.
  const auto bind_either = [&](auto& function, const char* name, const char* former_name) {
    return bind(function, name) || bind(function, former_name);
  };
  if (!bind(python.top_frame, "PyThreadState_GetFrame") || !bind(python.is_initialized, "Py_IsInitialized") ||
      !bind(python.own_state, "PyGILState_GetThisThreadState") ||
      !bind_either(python.is_finalizing, "Py_IsFinalizing", "_Py_IsFinalizing") ||
      !bind_either(python.attached_state, "PyThreadState_GetUnchecked", "_PyThreadState_UncheckedGet"))
    return false;
  bind_either(python.dump_traceback, "PyUnstable_DumpTraceback", "_Py_DumpTraceback");

  // In a free-threaded build, these functions may wait for a lock, or for all other threads to stop.
  const bool is_free_threaded = symbol_in(module, "_Py_DecRefShared") != nullptr;
  python.offers_frames =
      !is_free_threaded && bind(python.caller_of, "PyFrame_GetBack") &&
      bind(python.code_of, "PyFrame_GetCode") && bind(python.line_of, "PyFrame_GetLineNumber") &&
      bind(python.attribute_of, "PyObject_GetAttrString") && bind(python.length_of, "PyUnicode_GetLength") &&
      bind(python.character_of, "PyUnicode_ReadChar") && bind(python.release, "Py_DecRef") &&
      bind(python.take_error, "PyErr_Fetch") && bind(python.restore_error, "PyErr_Restore") &&
      bind(python.disable_collector, "PyGC_Disable") && bind(python.enable_collector, "PyGC_Enable");
  return true;
}

}  // namespace rdmasan::shim
