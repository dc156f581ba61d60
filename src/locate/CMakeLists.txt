ingot_component(locate SOURCES locate.cpp USES compiler PRIVATE ingot_backends ingot_hub)
