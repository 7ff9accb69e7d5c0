// astar_planner::Planner: hands Nav2's costmap, parameters and requests to astar_planner.nav2.
// Every planning decision is made there.

#include "python.hpp"

#include <cmath>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lifecycle_msgs/msg/state.hpp"
#include "nav2_core/global_planner.hpp"
#include "nav2_core/planner_exceptions.hpp"
#include "pluginlib/class_list_macros.hpp"

namespace astar_planner
{

using geometry_msgs::msg::PoseStamped;
using python::checked;
using python::Object;
using Parameters = std::vector<rclcpp::Parameter>;

// Releases differ in the class of their nodes.
template<typename Node, typename ... Others>
Node node_type(void (nav2_core::GlobalPlanner::*)(const std::weak_ptr<Node> &, Others...));
using Node = decltype(node_type(&nav2_core::GlobalPlanner::configure));

class Planner : public nav2_core::GlobalPlanner
{
public:
  ~Planner() override {Planner::cleanup();}

  void configure(
    const std::weak_ptr<Node> & parent, std::string name, std::shared_ptr<tf2_ros::Buffer>,
    std::shared_ptr<nav2_costmap_2d::Costmap2DROS> costmap) override
  {
    const auto node = parent.lock();
    server_ = node.get();
    name_ = name;
    costmap_ = costmap;
    logger_ = node->get_logger();
    clock_ = node->get_clock();
    parameters_ = node->get_node_parameters_interface();
    declare(create(given()));
    on_set_ = parameters_->add_on_set_parameters_callback(
      [this](const Parameters & changes) {return pass_on("check", changes);});
    post_set_ = parameters_->add_post_set_parameters_callback(
      [this](const Parameters & changes) {
        if (const auto result = pass_on("change", changes); !result.successful) {
          RCLCPP_ERROR(logger_, "%s", result.reason.c_str());
        }
      });
  }

  void activate() override {tell("activate");}

  void deactivate() override {tell("deactivate");}

  void cleanup() override
  {
    // These wait for a callback that is under way.
    if (on_set_) {
      parameters_->remove_on_set_parameters_callback(std::exchange(on_set_, nullptr).get());
    }
    if (post_set_) {
      parameters_->remove_post_set_parameters_callback(std::exchange(post_set_, nullptr).get());
    }
    if (plugin_) {
      tell("deactivate");
      const python::Gil gil;
      plugin_.reset();
    }
  }

  // Which of these two overrides the base class depends on the release.
  nav_msgs::msg::Path createPlan(
    const PoseStamped & start, const PoseStamped & goal, std::function<bool()> cancelled)
  {
    return createPlan(start, goal, {}, cancelled);
  }

  nav_msgs::msg::Path createPlan(
    const PoseStamped & start, const PoseStamped & goal, const std::vector<PoseStamped> & via,
    std::function<bool()> cancelled)
  {
    nav_msgs::msg::Path path;
    path.header.frame_id = costmap_->getGlobalFrameID();
    path.header.stamp = clock_->now();
    std::vector<PoseStamped> stops{start};
    // The server has transformed only the two ends.
    for (const auto & pose : via) {
      if (!costmap_->transformPoseToGlobalFrame(pose, stops.emplace_back())) {
        throw nav2_core::PlannerTFError("cannot transform a via point to " + path.header.frame_id);
      }
    }
    stops.push_back(goal);

    const python::Gil gil;
    const Object poll = python::function(
      [this, cancelled](PyObject *) {
        return PyBool_FromLong(server_is_stopping() || (cancelled && cancelled()));
      });
    const Object poses = checked(
      PyObject_CallMethod(plugin_.get(), "plan", "OO", planar(stops).get(), poll.get()));
    const Object view = checked(PyMemoryView_FromObject(poses.get()));
    const Py_buffer * buffer = PyMemoryView_GET_BUFFER(view.get());
    const auto * rows = static_cast<const double (*)[3]>(buffer->buf);
    const size_t count = buffer->len / sizeof(*rows);
    PoseStamped next;
    next.header = path.header;
    path.poses.reserve(count);
    for (size_t index = 0; index < count; ++index) {
      const auto [x, y, yaw] = rows[index];
      next.pose.position.x = x;
      next.pose.position.y = y;
      next.pose.orientation.z = std::sin(yaw / 2);
      next.pose.orientation.w = std::cos(yaw / 2);
      path.poses.push_back(next);
    }
    return path;
  }

private:
  struct Declaration
  {
    std::string name, description;
    rclcpp::ParameterValue value;
  };

  // The server waits for a search to end before it calls `deactivate`, and does not cancel the
  // search. So only its state shows that it is being deactivated, as it also is on Ctrl-C.
  bool server_is_stopping() const
  {
    using lifecycle_msgs::msg::State;
    const auto state = server_->get_current_state().id();
    return state == State::TRANSITION_STATE_DEACTIVATING || state == State::PRIMARY_STATE_FINALIZED;
  }

  void log(const std::string & line) const
  {
    constexpr std::string_view warning = "warning: ";  // WARNING in parameters.py
    if (line.rfind(warning, 0) == 0) {
      RCLCPP_WARN(logger_, "%s: %s", name_.c_str(), line.c_str() + warning.size());
    } else {
      RCLCPP_INFO(logger_, "%s: %s", name_.c_str(), line.c_str());
    }
  }

  // The file's values, and over them those that were set before the last cleanup.
  Parameters given() const
  {
    Parameters found;
    for (const auto & [name, value] : parameters_->get_parameter_overrides()) {
      found.emplace_back(name, value);
    }
    for (const auto & name : parameters_->list_parameters({name_}, 0).names) {
      found.push_back(parameters_->get_parameter(name));
    }
    return found;
  }

  // Those that are this planner's, by their names within its section.
  Object section(const Parameters & parameters) const
  {
    Object values = checked(PyDict_New());
    for (const auto & parameter : parameters) {
      if (const auto & name = parameter.get_name(); name.rfind(name_ + ".", 0) == 0) {
        const Object key = checked(PyUnicode_DecodeFSDefault(name.c_str() + name_.size() + 1));
        const Object value = python::from_parameter(parameter.get_parameter_value());
        PyDict_SetItem(values.get(), key.get(), value.get());
      }
    }
    return values;
  }

  std::vector<Declaration> create(const Parameters & parameters)
  {
    const python::Gil gil;
    const Object read = python::function([this](PyObject * reader) {return show_costmap(reader);});
    const Object write = python::function(
      [this](PyObject * arguments) -> PyObject * {
        const char * text;
        if (!PyArg_ParseTuple(arguments, "s", &text)) {
          return nullptr;
        }
        log(text);
        Py_RETURN_NONE;
      });
    plugin_ = checked(
      PyObject_CallMethod(
        python::plugin_module().get(), "Plugin", "OOO",
        section(parameters).get(), read.get(), write.get()));

    const Object rows = checked(PyObject_CallMethod(plugin_.get(), "declarations", nullptr));
    std::vector<Declaration> found;
    for (Py_ssize_t index = 0; index < PyList_Size(rows.get()); ++index) {
      const char * name, * description;
      PyObject * value;
      if (!PyArg_ParseTuple(PyList_GetItem(rows.get(), index), "sOs", &name, &value, &description)) {
        checked(nullptr);
      }
      found.push_back({name_ + "." + name, description, python::to_parameter(value)});
    }
    return found;
  }

  // Not with the GIL: declaring calls every planner's callbacks, under a lock of the node's.
  void declare(const std::vector<Declaration> & declarations)
  {
    for (const auto & each : declarations) {
      rcl_interfaces::msg::ParameterDescriptor descriptor;
      descriptor.description = each.description;
      descriptor.dynamic_typing = true;  // 1 serves for 1.0, and "auto" for a number
      if (!parameters_->has_parameter(each.name)) {
        parameters_->declare_parameter(each.name, each.value, descriptor);
      }
    }
  }

  rcl_interfaces::msg::SetParametersResult pass_on(const char * method, const Parameters & changes)
  {
    rcl_interfaces::msg::SetParametersResult result;
    try {
      const python::Gil gil;
      if (const Object values = section(changes); PyDict_Size(values.get()) > 0) {
        checked(PyObject_CallMethod(plugin_.get(), method, "O", values.get()));
      }
      result.successful = true;
    } catch (const std::exception & error) {
      result.reason = error.what();
    }
    return result;
  }

  // The server catches nothing in these transitions. Requests work without the background thread.
  void tell(const char * method)
  {
    try {
      const python::Gil gil;
      checked(PyObject_CallMethod(plugin_.get(), method, nullptr));
    } catch (const std::exception & error) {
      RCLCPP_ERROR(logger_, "%s: %s", name_.c_str(), error.what());
    }
  }

  // Calls a `Reader` of plugin.py.
  PyObject * show_costmap(PyObject * arguments)
  {
    auto * grid = costmap_->getCostmap();
    std::unique_lock lock(*grid->getMutex(), std::defer_lock);
    if (!lock.try_lock()) {
      // Another planner's thread may have the costmap, and be waiting for the GIL.
      const python::NoGil no_gil;
      lock.lock();
    }
    const auto corners = costmap_->getRobotFootprint();
    const Object footprint = checked(PyTuple_New(corners.size()));
    for (size_t index = 0; index < corners.size(); ++index) {
      Object corner = checked(Py_BuildValue("dd", corners[index].x, corners[index].y));
      PyTuple_SET_ITEM(footprint.get(), index, corner.release());
    }
    const Py_ssize_t rows = grid->getSizeInCellsY(), columns = grid->getSizeInCellsX();
    // Nothing writes to it, but Cython 3.0 has no read-only views in Python's syntax.
    const Object costs = checked(
      PyMemoryView_FromMemory(
        reinterpret_cast<char *>(grid->getCharMap()), rows * columns, PyBUF_WRITE));
    return PyObject_CallFunction(
      PyTuple_GetItem(arguments, 0), "O(nnd(dd)OO)O", costs.get(), rows, columns,
      grid->getResolution(), grid->getOriginX(), grid->getOriginY(), footprint.get(),
      costmap_->getUseRadius() ? Py_False : Py_True, costmap_->isCurrent() ? Py_True : Py_False);
  }

  // A list of (x, y, yaw).
  static Object planar(const std::vector<PoseStamped> & poses)
  {
    Object list = checked(PyList_New(poses.size()));
    for (size_t index = 0; index < poses.size(); ++index) {
      const auto & [position, q] = poses[index].pose;
      const double yaw = std::atan2(
        2 * (q.w * q.z + q.x * q.y), q.w * q.w + q.x * q.x - q.y * q.y - q.z * q.z);
      // A quaternion of zeros is no heading at all.
      const bool has_yaw = q.x != 0 || q.y != 0 || q.z != 0 || q.w != 0;
      Object pose = checked(Py_BuildValue(has_yaw ? "ddd" : "dd", position.x, position.y, yaw));
      PyList_SET_ITEM(list.get(), index, pose.release());
    }
    return list;
  }

  Node * server_ = nullptr;  // It owns this planner.
  std::string name_;
  std::shared_ptr<nav2_costmap_2d::Costmap2DROS> costmap_;
  rclcpp::Logger logger_ = rclcpp::get_logger("astar_planner");
  rclcpp::Clock::SharedPtr clock_;
  rclcpp::node_interfaces::NodeParametersInterface::SharedPtr parameters_;
  rclcpp::node_interfaces::OnSetParametersCallbackHandle::SharedPtr on_set_;
  rclcpp::node_interfaces::PostSetParametersCallbackHandle::SharedPtr post_set_;
  Object plugin_;
};

}  // namespace astar_planner

PLUGINLIB_EXPORT_CLASS(astar_planner::Planner, nav2_core::GlobalPlanner)
