//! Will keys go missing here, and could we tell why?
