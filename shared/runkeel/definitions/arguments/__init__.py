"""A call's arguments, from the JSON that a model or an approver wrote to what the tool gets.

They have three forms. The *given* JSON is what the validators read. The *values* are what those
make of it, for the hooks and the tool. The *shown* JSON describes the values, for people and for
the journal. Shown JSON is not simply parsed again: that would set the unset fields, and run each
validator on its own result. A later worker parses the given JSON, and checks that it shows the
same.
"""
