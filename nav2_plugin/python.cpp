#include "python.hpp"

#include <dlfcn.h>

#include <mutex>
#include <string>
#include <utility>

#include "nav2_core/planner_exceptions.hpp"

namespace astar_planner::python
{
namespace
{

constexpr char kModule[] = "astar_planner.nav2.plugin";
using Body = std::function<PyObject * (PyObject *)>;

void require(const PyStatus & status)
{
  if (PyStatus_Exception(status)) {
    throw nav2_core::PlannerException(
      std::string("Python cannot start: ") + (status.err_msg ? status.err_msg : "it exited"));
  }
}

// It is never finalised: NumPy cannot be imported twice, and other plugins may share it.
void start()
{
  // Extension modules expect libpython's symbols to be global, and pluginlib loads it privately.
  Dl_info library;
  if (dladdr(reinterpret_cast<void *>(&Py_IsInitialized), &library)) {
    dlopen(library.dli_fname, RTLD_NOW | RTLD_GLOBAL);
  }
  if (Py_IsInitialized()) {
    return;
  }
  // The locale, the signals and the standard streams belong to the server.
  PyPreConfig early;
  PyPreConfig_InitPythonConfig(&early);
  early.configure_locale = 0;
  early.utf8_mode = 1;
  require(Py_PreInitialize(&early));
  PyConfig config;
  PyConfig_InitPythonConfig(&config);
  const std::unique_ptr<PyConfig, void (*)(PyConfig *)> clear(&config, PyConfig_Clear);
  config.install_signal_handlers = 0;
  config.configure_c_stdio = 0;
  // So it finds the packages of the Python that built it, which may be a virtual environment's.
  require(PyConfig_SetBytesString(&config, &config.program_name, PYTHON_EXECUTABLE));
  require(Py_InitializeFromConfig(&config));
  PyEval_SaveThread();
}

Object take_error()
{
  PyObject * type, * value, * traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  if (value && traceback) {
    PyException_SetTraceback(value, traceback);
  }
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  return Object(value ? value : Py_NewRef(Py_None));
}

// The name of Nav2's exception, and its message.
std::pair<std::string, std::string> explain(const Object & error)
{
  const Object module(PyImport_ImportModule(kModule));
  const Object answer(module ? PyObject_CallMethod(module.get(), "explain", "O", error.get()) : 0);
  const char * name, * message;
  if (answer && PyArg_ParseTuple(answer.get(), "ss", &name, &message)) {
    return {name, message};
  }
  PyErr_Clear();
  const Object text(PyObject_ASCII(error.get()));
  PyErr_Clear();
  return {"", std::string("astar_planner cannot run in ") + PYTHON_EXECUTABLE + ": " +
    (text ? PyUnicode_AsUTF8(text.get()) : "out of memory") + "; is its workspace sourced?"};
}

PyObject * call_body(PyObject * capsule, PyObject * arguments)
{
  try {
    return (*static_cast<Body *>(PyCapsule_GetPointer(capsule, nullptr)))(arguments);
  } catch (const std::exception & error) {
    return PyErr_Format(PyExc_RuntimeError, "%s", error.what());
  }
}

}  // namespace

Gil::Gil()
{
  static std::once_flag started;
  std::call_once(started, start);
  state_ = PyGILState_Ensure();
}

Object checked(PyObject * result)
{
  if (result) {
    return Object(result);
  }
  const auto [name, message] = explain(take_error());
  if (name == "StartOutsideMapBounds") {throw nav2_core::StartOutsideMapBounds(message);}
  if (name == "GoalOutsideMapBounds") {throw nav2_core::GoalOutsideMapBounds(message);}
  if (name == "NoValidPathCouldBeFound") {throw nav2_core::NoValidPathCouldBeFound(message);}
  if (name == "PlannerTimedOut") {throw nav2_core::PlannerTimedOut(message);}
  if (name == "PlannerCancelled") {throw nav2_core::PlannerCancelled(message);}
  throw nav2_core::PlannerException(message);
}

Object plugin_module()
{
  return checked(PyImport_ImportModule(kModule));
}

Object function(Body body)
{
  static PyMethodDef definition{"nav2", call_body, METH_VARARGS, nullptr};
  const auto destroy = [](PyObject * capsule) {
      delete static_cast<Body *>(PyCapsule_GetPointer(capsule, nullptr));
    };
  const Object capsule = checked(PyCapsule_New(new Body(std::move(body)), nullptr, destroy));
  return checked(PyCFunction_New(&definition, capsule.get()));
}

Object from_parameter(const rclcpp::ParameterValue & value)
{
  switch (value.get_type()) {
    case rclcpp::PARAMETER_NOT_SET: return Object(Py_NewRef(Py_None));
    case rclcpp::PARAMETER_BOOL: return checked(PyBool_FromLong(value.get<bool>()));
    case rclcpp::PARAMETER_INTEGER: return checked(PyLong_FromLongLong(value.get<int64_t>()));
    case rclcpp::PARAMETER_DOUBLE: return checked(PyFloat_FromDouble(value.get<double>()));
    default: return checked(PyUnicode_DecodeFSDefault(rclcpp::to_string(value).c_str()));
  }
}

rclcpp::ParameterValue to_parameter(PyObject * value)
{
  if (PyBool_Check(value)) {
    return rclcpp::ParameterValue(value == Py_True);
  }
  if (PyLong_Check(value)) {
    return rclcpp::ParameterValue(static_cast<int64_t>(PyLong_AsLongLong(value)));
  }
  if (PyFloat_Check(value)) {
    return rclcpp::ParameterValue(PyFloat_AsDouble(value));
  }
  return rclcpp::ParameterValue(PyBytes_AsString(checked(PyUnicode_EncodeFSDefault(value)).get()));
}

}  // namespace astar_planner::python
